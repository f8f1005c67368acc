"""What work costs, in nominal seconds on one thread. Budgets are counted with this table, never read from a clock.

A rate is a fixed cost and a cost for each of some counts, in nanoseconds. Compiled searches count their own operations,
and have one rate each. `python benchmarks/rates.py` measures the pace of each group, and `--write` stores it here.
Changing a rate changes how far a default budget goes, and so the bits of results that end with that budget.
"""

import operator

PACES = {
    "clusterings": 1.0,
    "exact": 1.0,
    "matrices": 1.0,
    "semidefinite": 1.0,
    "prices": 1.0,
    "curves": 1.0,
    "chains": 1.0,
    "manifolds": 1.0,
    "shattering": 1.0,
    "passes": 1.0,
}


class Rate:
    """Call it with the counts, in the order of the keywords that name them."""

    def __init__(self, group: str, fixed: float = 0.0, **each: float) -> None:
        unit = 1e-9 * PACES[group]
        self._fixed, self._each = unit * fixed, [unit * cost for cost in each.values()]

    def __call__(self, *counts: float) -> float:
        assert len(counts) == len(self._each)
        return self._fixed + float(sum(map(operator.mul, self._each, counts)))


# Local search for k-means. An entry is one stored value of a row, and a product is an entry against a centre.
SPARSE_ENTRY = 6.5  # counts as this many dense ones
ASSIGN = Rate("clusterings", 8000, row=2, entry=0.06, product=0.015)
EVALUATE = Rate("clusterings", 8000, row=3, entry=0.06)
MEANS = Rate("clusterings", 8000, row=2, entry=0.24, center_entry=2)
VISIT = Rate("clusterings", row=12, distance=0.25, product=0.06)
DESCENT = Rate("clusterings", 16_000, move=20, moved_entry=0.36, row_or_center_entry=1)
DRAW = Rate("clusterings", 10_000, row=1)
MATCH = Rate("clusterings", 30_000, pair=10, pair_entry=1)
MERGE = Rate("clusterings", pair=2, pair_entry=0.12)
GROUP_ROW = Rate("clusterings", 50, entry=1.2)  # to gather one row, convert it and sum it
SUMMARISE = Rate("clusterings", row=50)
FIRST_TRIAL = Rate("clusterings", entry=10)
PLUS_PLUS = Rate("clusterings", 500_000, center=25_000, distance=10, product=0.3)
LLOYD_PASS = Rate("clusterings", row=6, distance=0.5, entry=0.4, product=0.04)

# The compiled exact engines for k-means, and guesses at one sample's time, which only size chunks.
EXACT = Rate("exact", operation=1)
SAMPLE_IN_PYTHON = Rate("exact", 100_000)
SAMPLE_ON_LINE = Rate("exact", row=100)

# Dense linear algebra, and the bounds that are made of it.
PRODUCT = Rate("matrices", multiply_add=0.05)
SPARSE_PRODUCT = Rate("matrices", 4, shared_column=4)  # for one pair of rows
SPECTRAL_BLOCK = Rate("matrices", 200_000, multiply_add=0.05)
SPECTRAL_PAIR = Rate("matrices", 100)
SEPARATION_ROW = Rate("matrices", 100)
SEPARATION_CLUSTER = Rate("matrices", 100_000)
KERNEL_ENTRY = Rate("matrices", 20)
NEIGHBOUR_PAIR = Rate("matrices", 2, under_water=35)
ADMM_SETUP = Rate("semidefinite", 400_000, entry=8, multiply_add=0.3, factoring=2)
ADMM_STEP = Rate("semidefinite", 5000, entry=0.4, multiply_add=0.045, vector_cubed=0.5, cut=6)
SEPARATE = Rate("semidefinite", 45_000, partner=40, comparison=0.09, cut=6)
SPLIT_LEAF = Rate("semidefinite", 400_000, entry=20)
PARTITION = Rate("semidefinite", row=100, cluster=100_000)
BALANCE = Rate("semidefinite", swap=100, swap_with_products=250)
DUAL_CHECK = Rate("semidefinite", 200_000, entry=30, cube=0.03)

# Column generation.
PRICING = Rate("prices", operation=0.3)
ASCENT_ROUND = Rate("prices", 300_000, operation=0.6)
FIRST_BOUND = Rate("prices", size=200_000)
FIRST_PRICING = Rate("prices", entry=1000)
FORECAST_DELAY = Rate("prices", 50e6, entry=3000)  # what a pricing may spend before its length is forecast
LAYOUT = Rate("prices", 500_000, row=200, entry=10, multiply_add=0.1)
EXTEND_PRICES = Rate("prices", entry=30)
SPREAD = Rate("prices", row=50, corner=10)
ROUND_OFF = Rate("prices", 200_000, pair=3, product=1)
BRANCH = Rate("prices", 2e6)
LIST_COLUMNS = Rate("prices", 1e6, column=1000, member_entry=10)
REDUCED_COSTS = Rate("prices", nonzero=2)
SIMPLEX = Rate("prices", 1.5e6, step=10_000, step_nonzero=2)

SHATTERING = Rate("shattering", operation=0.2)

# Passes over the user's rows, for which a time limit keeps time back.
FINISH_KMEANS = Rate("passes", row=40, entry=4)
