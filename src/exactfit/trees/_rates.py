"""What the work of the trees' engines costs, as `_solve.rates` describes."""

from .._solve.rates import Rate

STEP = Rate("curves", 100_000, row=15, entry=1.5, solved_entry=3)  # besides the projection
RESHAPE = Rate("curves", 200_000, vertex=3000)
NEAREST_FEW = Rate("curves", 200_000, pair=0.3, product=0.015)
TOPOLOGY = Rate("chains", 100_000, solved_vertex=15, solved_entry=3)
