"""Delivery districts for vans of equal capacity, and what the capacity costs.

python examples/capacities.py [folder for the figure] [--quick]
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import exactfit as ef

VANS = 8
SPARE = 1.03  # the fleet's capacity over the demand


def customers(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Places in kilometres, in a city and three villages, and the parcels that each is to get."""
    towns, spreads = np.array([[0, 0], [9, 5], [-8, 6], [6, -7]]), np.array([2.2, 1.3, 1.2, 1.5])
    town = rng.choice(4, count, p=[0.67, 0.13, 0.06, 0.14])
    return towns[town] + spreads[town, None] * rng.normal(size=(count, 2)), rng.geometric(0.3, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    places, parcels = customers(100 if options.quick else 1200, np.random.default_rng(0))
    capacity = int(np.ceil(SPARE * parcels.sum() / VANS))
    tol = 0.05 if options.quick else 0.005

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for ax, most in zip(figure.subplots(1, 2, sharey=True), [None, capacity], strict=True):
        fit = ef.kmeans(places, VANS, sample_weight=parcels, max_size=most, tol=tol)
        loads = np.bincount(fit.labels, parcels).astype(int)
        name = "no limit" if most is None else f"at most {most} parcels a van"
        print(f"{name}: loss {fit.loss:.3f} km², gap {fit.gap:.2%}, greatest load {loads.max()}")
        ef.plot.clusters(places, fit, names=["km east", "km north"], colorbar=False, ax=ax)
        ax.set_title(f"{name}: loss {fit.loss:.2f}, gap {fit.gap:.1%}")
        for center, load in zip(fit.centers, loads, strict=True):
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            ax.annotate(load, center, (0, 8), textcoords="offset points", ha="center", bbox=box)
    figure.savefig(options.folder / "capacities.png", dpi=100)


if __name__ == "__main__":
    main()
