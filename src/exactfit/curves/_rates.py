"""What the work of the curves' engines costs, as `_solve.rates` describes."""

from .._solve.rates import Rate

PROJECT = Rate("curves", 50_000, distance=0.4, product=0.03)
REROUTE = Rate("curves", 100_000, pair=5, pair_entry=0.4, kick=2000)
RELAX = Rate("curves", 100_000)
SPARSE_SUMS = Rate("curves", entry=30)
SPARSE_VERTEX = Rate("curves", row=15, entry=1, column=30)  # in one pass over the rows
SKELETON = Rate("curves", 1e6, center=10_000, product=0.2)
COVERING = Rate("curves", product=2)
BLOCK_SPAN = Rate("curves", 150_000, entry=10)
SPARSE_BLOCK_SPAN = Rate("curves", 650_000, entry=10, cube=0.2)
DISTANCES = Rate("curves", 40_000, pair=4, pair_entry=0.2)
SPANNING_TREE = Rate("curves", pair=2, row=20)
CURVE_VIEWS = Rate("curves", 5e6, row=500, entry=2)
FIRST_CURVE_PRICING = Rate("curves", 5e6, row=20_000)
WHOLE_VIEW = Rate("curves", 2e8, row=800_000)  # the rounds that one of several takes to say much
CURVE_PRICING = Rate("curves", operation=1.3)
PROFILE_STEP = Rate("curves", 70_000, nonzero=1.5, height=2, place=20)
CHAIN = Rate("chains", operation=1)
ORDER_SEARCH = Rate("chains", 60_000)
FINISH_CURVE = Rate("passes", entry=20)
