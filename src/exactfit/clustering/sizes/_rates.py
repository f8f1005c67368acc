"""What the work under limits on sizes costs, as `_solve.rates` describes."""

from exactfit._solve.rates import Rate

SHORTLIST = Rate("clusterings", 30_000, slot=6, distance=0.6, entry=0.3, product=0.04)
TRANSPORT = Rate("clusterings", 25_000, slot=3, offer=15, move=300, arc=3)
EXCHANGE = Rate("clusterings", 100_000, row=100, pair=6, distance=10, distance_entry=0.3)
RESTART_STEP = Rate("clusterings", 2000, cost=8, product=0.3)
RELIEVE = Rate("clusterings", 3000)
PACK = Rate("clusterings", row=500)
ENUMERATE = Rate("exact", node=30)
ENUMERATE_SETUP = Rate("exact", tree=60_000)
PRICE_LISTS = Rate("prices", 500_000, pair=4)
SMOOTH = Rate("prices", 150_000, listed=5)
BOX_VISIT = Rate("prices", point=8)
