"""What the work of an estimate costs, as `_solve.rates` describes."""

from ..._solve.rates import Rate

DRAW = Rate("manifolds", 100_000, row=60, entry=3)
COORDINATES = Rate("manifolds", 50_000, entry=4, multiply_add=0.04)
EIGENVECTORS = Rate("manifolds", 50_000, entry=80, cube=0.1)
DISTANCES = Rate("manifolds", 50_000, pair=2, multiply_add=0.04)
SORT = Rate("manifolds", entry=4)
REFERENCE_AND_CHOICE = Rate("manifolds", 2e6)
SPECTRUM = Rate("manifolds", 3000, entry=6, multiply_add=0.04, gram_entry=35)
QUADRICS = Rate("manifolds", 700_000, entry=8, multiply_add=0.02)
NEAREST_PROBE = Rate("manifolds", 100, entry=3, multiply_add=0.03)  # of one row
