"""What the work of the manifolds' engines costs, as `_solve.rates` describes."""

from .._solve.rates import Rate

AXES = Rate("manifolds", 1e6, entry=6, multiply_add=0.04, factored=1)
LOCAL_FITS = Rate("manifolds", 1e5, chart=8000, scanned_row=3, member_entry=3)
NEIGHBOURS = Rate("manifolds", 3e5, row=300, found=150, found_entry=10)
BLEND = Rate("manifolds", 3e5, row=1000, row_entry=40, frame_entry=6)
GRAPH = Rate("manifolds", 3e6, distance=6, pair=120)
SCALING = Rate("manifolds", 3e5, pair=100)
COHOMOLOGY = Rate("manifolds", 2e6, node=20_000, triangle=30)
SPLINE_SEARCH = Rate("manifolds", 5e5, row=500, acting_entry=5, start_entry=0.02)
POLYNOMIAL_SEARCH = Rate("manifolds", 1e6, row=2000, term_entry=0.5, solved_entry=60, solved_product=1)
FLAT_SEARCH = Rate("manifolds", 2e5, entry=8, multiply_add=0.1)
REGRESSION = Rate("manifolds", 1.5e6, row=300, product=0.3, factored=0.05)
QUADRIC = Rate("manifolds", 3e6, linear=0.5, multiply_add=0.06, clipped=6000)
JETS = Rate("manifolds", 1e6, cell=5000, term_entry=6)
CHORDS = Rate("manifolds", 1e6, pair=300, pair_entry=10)
SHEET_PROOF = Rate("manifolds", 8e7, acting_entry=60_000)
LINKAGE = Rate("manifolds", 2e7, pair=6, pair_entry=0.3)
SEPARATION = Rate("manifolds", pair=300_000)
ROUND_STEP = Rate("manifolds", 150_000, entry=20)
FINISH_MANIFOLD = Rate("passes", row=1500, entry=10)
