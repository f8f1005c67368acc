"""Three of the paper's claims, by experiment.

python examples/paper_experiments.py [folder for the figures] [--quick]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import exactfit as ef


def ambient_dimension(repeats: int, rng: np.random.Generator) -> Figure:
    """Theorem 4: the excess risk of empirical risk minimisation does not grow with the ambient dimension.

    The population is three clusters far enough apart that its best centres are theirs. The excess risk is then the mean
    squared distance from those to the fitted ones.
    """
    dims, spread = [10, 100, 1000, 10_000], 0.3

    def excess(n: int, m: int) -> float:
        centers = 0.8 * np.eye(3, m)
        X = ef.datasets.embed(centers[rng.integers(3, size=n)], noise=spread / np.sqrt(m), rng=rng)
        return float(ef.nearest_center(centers, ef.kmeans(X, 3, tol=1e-2).centers)[1].mean())

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    ax = figure.subplots()
    for n in 30, 100, 300:
        means = [np.mean([excess(n, m) for _ in range(repeats)]) for m in dims]
        ax.loglog(dims, means, "o-", label=f"{n} rows")
        print(f"excess risk from {n} rows in {dims} dimensions:", np.round(means, 4))
    ax.set(
        xlabel="ambient dimension",
        ylabel="excess risk of 3-means",
        ylim=(3e-4, 5e-2),
        title="More dimensions do not need more rows",
    )
    ax.legend(ncols=3, loc="upper center")
    return figure


def random_projection(repeats: int, rng: np.random.Generator) -> Figure:
    """Observation 1: a random projection keeps at least half of a shattered set's patterns, at half the margin."""
    k, m, dims = 2, 2000, [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
    X, threshold, margin = ef.datasets.shattered_set(k, 4, ambient_dim=m, rng=rng)
    gamma, u = 0.99 * margin, len(X)
    patterns = np.array(list(itertools.product([False, True], repeat=u)))
    count = ef.shatter_count(X, k, gamma, thresholds=threshold)
    vectors = np.array([np.resize(count.vectors(pattern), (k, m)) for pattern in patterns])

    def shares(dim: int) -> tuple[float, float]:
        Y, projected = np.split(ef.shattering.random_projection(np.vstack([X, *vectors]), dim, rng=rng), [u])
        values = (projected.reshape(-1, k, dim) @ Y.T).min(axis=1) - threshold
        kept = (np.where(patterns, values, -values) > gamma / 2).all(axis=1).mean()
        return kept, ef.shatter_count(Y, k, gamma / 2, thresholds=threshold).count / 2**u

    kept, realisable = np.array([np.mean([shares(dim) for _ in range(repeats)], axis=0) for dim in dims]).T
    enough = ef.bounds.johnson_lindenstrauss_dimension(u * k, gamma / 2)
    print(f"share of patterns kept in {dims} dimensions:", np.round(kept, 2))
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    ax = figure.subplots()
    ax.semilogx(dims, realisable, "s-", label="by any unit vectors")
    ax.semilogx(dims, kept, "o-", label="by the projected vectors")
    ax.plot([enough], [0.5], "k^", label=f"proven: half, in {enough}")
    ax.set(
        xlabel=f"dimensions kept, of {m:,}",
        ylabel="share of the 256 patterns realised",
        title="A random projection keeps patterns at half the margin",
    )
    ax.legend(loc="lower right")
    return figure


def minimax(repeats: int, rng: np.random.Generator) -> Figure:
    """Theorem 6: on Section 7's spheres, a learner fails until its sample grows with the volume.

    This learner is told the construction, and returns exactly the circles on which it has seen a point.
    """
    reach, n_spheres, sizes = 0.25, 4000, 2 ** np.arange(11)

    def losses(n_chosen: int) -> list[float]:
        X, circles = ef.datasets.minimax_spheres(
            sizes[-1] + 500, 1, reach, n_spheres=n_spheres, n_chosen=n_chosen, rng=rng
        )
        # All circles lie in parallel planes, so a point's nearest circle is a move along the first n_spheres axes.
        test, centers = X[sizes[-1] :, :n_spheres], X[:, :n_spheres]
        return [
            ef.nearest_center(test, centers[np.unique(circles[:size], return_index=True)[1]])[1].mean()
            for size in sizes
        ]

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    ax = figure.subplots()
    for n_chosen in 8, 32, 128:
        family = ef.Manifolds(1, n_chosen * ef.bounds.sphere_volume(1, reach), reach)
        measured = np.mean([losses(n_chosen) for _ in range(repeats)], axis=0)
        (line,) = ax.semilogx(sizes, measured, "o-", label=f"volume {family.volume:.0f} ({n_chosen} circles)")
        ax.semilogx(
            sizes,
            [ef.bounds.minimax_loss(family, size, n_spheres=n_spheres) for size in sizes],
            "--",
            color=line.get_color(),
        )
        print(f"volume {family.volume:.0f}: the loss is below 0.1 from {sizes[np.argmax(measured < 0.1)]} rows")
    ax.plot([], [], "--", color="grey", label="no learner does better")
    ax.set(
        xlabel="rows seen",
        ylabel="loss (the best is 0)",
        ylim=(-0.05, 2.5),
        title="The rows needed grow with the volume",
    )
    ax.legend(ncols=2, loc="upper center", fontsize="small")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description="Show three of the paper's claims by experiment.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("."), help="where to write the figures")
    parser.add_argument("--quick", action="store_true", help="run each experiment once instead of ten times")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for experiment in ambient_dimension, random_projection, minimax:
        figure = experiment(1 if arguments.quick else 10, np.random.default_rng(0))
        figure.savefig(arguments.folder / f"{experiment.__name__.replace('_', '-')}.png", dpi=100)


if __name__ == "__main__":
    main()
