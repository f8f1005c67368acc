"""What the work of the manifolds' engines costs, as `_solve.rates` describes."""

from .._solve.rates import Rate

LANDMARK_GRAPH = Rate("manifolds", 5e6, distance=6, cube=3)
ALTERNATION = Rate("manifolds", 2e6, row=700, entry=25, coefficient=8000)
QUADRIC = Rate("manifolds", 2e7, multiply_add=0.06)
REACH_PROOF = Rate("manifolds", 2e7, coefficient_entry=20_000)
FINISH_MANIFOLD = Rate("passes", row=1500, entry=10)
