"""The pictures of the README and the guides. Each function draws the file of its own name.

python examples/manual_figures.py [folder for the figures] [--only NAME ...]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, load_sample_image, make_blobs

import exactfit as ef

WIDTH, DPI = 10, 110  # inches, which with this resolution fill a page of the site
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"  # told apart with any kind of colour blindness


def page_wide(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def ring(n: int, noise: float, rng: np.random.Generator) -> np.ndarray:
    return ef.datasets.sphere(n, 1, noise=noise, rng=rng)


def three_planes_and_a_space() -> tuple[Figure, list[Axes]]:
    """Panels with no frames. The last is 3-D, and overlaps its neighbour because its box has wide margins."""
    figure = Figure(figsize=(WIDTH, 2.7))
    axes = [figure.add_axes((0.25 * place + 0.01, 0, 0.23, 0.88)) for place in range(3)]
    axes.append(figure.add_axes((0.7, -0.3, 0.35, 1.5), projection="3d", facecolor="none"))
    for ax in axes:
        ax.set_axis_off()
    return figure, axes


def name_panels(figure: Figure, names: list[str]) -> None:
    for place, (ax, name) in enumerate(zip(figure.axes, names, strict=True)):
        ax.set_title("")
        figure.text((place + 0.5) / len(names), 0.92, name, ha="center", fontsize="large")


def overview(rng: np.random.Generator) -> Figure:
    cloud = np.r_[rng.normal(0, 1, (600, 2)), rng.normal([3, 2], 0.6, (300, 2))]
    spiral = ef.datasets.spiral(1200, noise=0.04)[0]
    forked = ef.datasets.tree(1500, noise=0.025)[0]
    torus = ef.datasets.torus(3000, noise=0.02)

    figure, axes = three_planes_and_a_space()
    ef.plot.clusters(cloud, ef.kmeans(cloud, 6, min_size=150, prove=False), colorbar=False, ax=axes[0])
    ef.plot.curve(spiral, ef.fit_curve(spiral, prove=False), colorbar=False, ax=axes[1])
    ef.plot.tree(forked, ef.fit_tree(forked, root=[-0.7, 0], prove=False), color="branch", colorbar=False, ax=axes[2])
    ef.plot.surface(torus, ef.fit_manifold(torus, 2), colorbar=False, ax=axes[3])
    name_panels(figure, ["clusters of equal size", "a curve", "a tree", "a manifold"])
    return figure


def gap(rng: np.random.Generator) -> Figure:
    digits, budgets = load_digits().data[:600], np.geomspace(0.01, 1, 7)
    fits = [ef.kmeans(digits, 25, work_limit=budget) for budget in budgets]
    losses, bounds = [fit.loss for fit in fits], [fit.lower_bound for fit in fits]

    figure = page_wide(3.4)
    ax = figure.subplots()
    ax.semilogx(budgets, losses, "o-", color=BLUE, label="loss: the best fit that was found")
    ax.fill_between(budgets, bounds, losses, color=GREY, alpha=0.25, label="the gap: the optimum lies in here")
    ax.semilogx(budgets, bounds, "o-", color=ORANGE, label="lower bound: no fit can do better")
    ax.set(xlabel="work allowed, in nominal seconds", ylabel="mean squared distance")
    ax.set_title("25 clusters of 600 handwritten digits")
    ax.legend(frameon=False, loc="lower right")
    return figure


def kmeans(rng: np.random.Generator) -> Figure:
    X = make_blobs(500, centers=10, cluster_std=0.9, random_state=0)[0]
    worst = max((KMeans(10, random_state=seed).fit(X) for seed in range(10)), key=lambda model: model.inertia_)
    given, best = ef.certify(X, worst), ef.kmeans(X, 10)

    figure = page_wide(4.4)
    left, right = figure.subplots(1, 2, sharey=True)
    ef.plot.clusters(X, worst, colorbar=False, ax=left)
    left.set_title(f"the worst of ten runs of KMeans: loss {given.loss:.2f}, gap {given.gap:.0%}")
    ef.plot.clusters(X, best, colorbar=False, ax=right).set_title(
        f"ef.kmeans: loss {best.loss:.2f}, proven {best.status}"
    )
    return figure


def batch(rng: np.random.Generator) -> Figure:
    samples = rng.random((12, 16, 2))
    fits = ef.kmeans_batch(samples, 3)

    figure = page_wide(3.4)
    axes = figure.subplots(2, 6, sharex=True, sharey=True)
    for ax, rows, labels, centers in zip(axes.flat, samples, fits.labels, fits.centers, strict=True):
        colours = [f"C{label}" for label in labels]
        ax.add_collection(LineCollection(np.stack([rows, centers[labels]], axis=1), colors=colours, linewidths=0.7))
        ax.scatter(*rows.T, s=14, c=colours)
        ax.set(xticks=[], yticks=[], aspect="equal")
    return figure


def proofs(rng: np.random.Generator) -> Figure:
    figure = page_wide(2)
    ax = figure.subplots()
    boxes = {
        "data": (0, 1, "the data", GREY),
        "solver": (1, 0, "kmeans or certify\nsearches, and need\nnot be trusted", BLUE),
        "file": (2, 0, "the proof file", GREY),
        "checker": (3, 1, "verify, or checker.py\nonly checks", ORANGE),
        "result": (4, 1, "the loss and\nthe lower bound", GREY),
    }
    texts = {}
    for name, (x, y, words, colour) in boxes.items():
        frame = {"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": colour, "linewidth": 2}
        texts[name] = ax.text(x, y, words, ha="center", va="center", bbox=frame)
    for start, end in (
        ("data", "solver"),
        ("solver", "file"),
        ("file", "checker"),
        ("data", "checker"),
        ("checker", "result"),
    ):
        arrow = {"arrowstyle": "-|>", "color": "black", "patchA": texts[start], "patchB": texts[end]}
        ax.annotate("", boxes[end][:2], boxes[start][:2], arrowprops=arrow | {"shrinkA": 12, "shrinkB": 12})
    ax.set(xlim=(-0.3, 4.45), ylim=(-0.5, 1.4))
    ax.set_axis_off()
    return figure


def codebooks(rng: np.random.Generator) -> Figure:
    weights = rng.standard_t(5, 4096)
    even = np.linspace(weights.min(), weights.max(), 8)
    optimal = ef.quantize(weights[None], 8).codebooks[0]

    figure = page_wide(3)
    axes = figure.subplots(1, 2, sharey=True)
    for ax, values, name in zip(axes, [even, optimal], ["evenly spaced", "optimal"], strict=True):
        error = ef.nearest_center(weights[:, None], values[:, None])[1].mean()
        ax.hist(weights, 90, color=GREY)
        ax.vlines(values, 0, 1, ORANGE, transform=ax.get_xaxis_transform())
        ax.set(xlabel="weight", title=f"eight {name} values: squared error {error:.3f}")
    axes[0].set_ylabel("number of weights")
    return figure


def breaks(rng: np.random.Generator) -> Figure:
    incomes = rng.lognormal(10, 0.4, 3000).round()
    classes = ef.natural_breaks(incomes, 5)

    figure = page_wide(3)
    ax = figure.subplots()
    counts, edges = np.histogram(incomes, 90)
    ax.stairs(counts, edges, fill=True, color="dimgrey", zorder=2)
    for label, (low, high) in enumerate(itertools.pairwise(classes.breaks)):
        ax.axvspan(low, high, color=f"C{label}", alpha=0.35, linewidth=0)
    ax.set(xlabel="income", ylabel="number of regions", xticks=classes.breaks)
    ax.set_title(f"five classes explain {classes.explained:.0%} of the variance")
    return figure


def curves(rng: np.random.Generator) -> Figure:
    X = ef.datasets.spiral(2000, noise=0.04)[0]
    fit = ef.fit_curve(X, prove=False)
    path = ef.curve_path(X, np.arange(1, 15), prove=False)

    figure = page_wide(4)
    left, right = figure.subplots(1, 2)
    ef.plot.curve(X, fit, ax=left)
    right.semilogy(path.lengths, path.loss, "o-", color=BLUE)
    right.axvline(fit.length, color=ORANGE, linestyle="--", label="the default length")
    right.set(xlabel="length allowed", ylabel="loss", title="the loss stops falling steeply")
    right.legend(frameon=False)
    return figure


def tree(rng: np.random.Generator) -> Figure:
    cells, truth, _ = ef.datasets.tree(3000, forks=2, ambient_dim=20, noise=0.025)
    fit = ef.fit_tree(cells, root=cells[truth < 0.03].mean(axis=0), prove=False)
    column = 14  # in which the three lineages part clearly

    figure = page_wide(3.4)
    left, middle, right = figure.subplots(1, 3)
    ef.plot.tree(cells, fit, ax=left).set_title("pseudotime")
    ef.plot.tree(cells, fit, color="branch", ax=middle).set_title("branches")
    for j in range(len(fit.paths)):
        lineage = fit.on_path(j)
        time, values = fit.position[lineage], cells[lineage, column]
        bins = np.array_split(time.argsort(), 25)
        right.plot([time[rows].mean() for rows in bins], [values[rows].mean() for rows in bins], label=f"path {j}")
    right.set(xlabel="pseudotime", ylabel="mean of one column", title="lineages")
    right.legend(frameon=False)
    return figure


def shapes(rng: np.random.Generator) -> Figure:
    outer = 1.8 * ring(900, 0.017, rng)
    apart = np.r_[ring(600, 0.03, rng), outer[outer[:, 1] > 0.5]]
    thirds = 2 * np.pi / 3 * rng.integers(3, size=900)
    fork = rng.random((900, 1)) * np.c_[np.cos(thirds), np.sin(thirds)] + rng.normal(0, 0.02, (900, 2))
    cases = [(ring(900, 0.15, rng), 1), (apart, 1), (fork, 1), (ef.datasets.torus(3000, noise=0.02), 2)]

    fits = [ef.fit_manifold(rows, dim) for rows, dim in cases]

    figure, axes = three_planes_and_a_space()
    for ax, (rows, _), fit in zip(axes, cases, fits, strict=True):
        ef.plot.surface(rows, fit, colorbar=False, ax=ax)
    name_panels(figure, [f'"{fit.topology}"' for fit in fits])
    return figure


def reach(rng: np.random.Generator) -> Figure:
    t = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    oval = np.c_[2.4 * np.cos(t), 1.1 * np.sin(t)]
    peanut = np.c_[2.4 * np.cos(t), np.sin(t) * (0.3 + 2 * np.cos(t) ** 2 - 0.8 * np.cos(t) ** 4)]

    figure = page_wide(3.1)
    left, right = figure.subplots(1, 2)
    _draw_reach(oval, left).set_title("the tightest bend sets the reach τ")
    _draw_reach(peanut, right).set_title("the narrowest neck sets the reach τ")
    return figure


def _draw_reach(loop: np.ndarray, ax: Axes) -> Axes:
    """A ball that touches at p, with the normal n there, meets q once its radius is |q - p|² / 2 n·(q - p)."""
    tangents = np.roll(loop, -1, axis=0) - np.roll(loop, 1, axis=0)
    normals = tangents[:, ::-1] * [-1, 1] / np.linalg.norm(tangents, axis=1, keepdims=True)
    chords = loop[None] - loop[:, None]
    squares = (chords**2).sum(axis=2) + np.diag(np.full(len(loop), np.inf))
    curvatures = 2 * (chords * normals[:, None]).sum(axis=2) / squares
    p, q = np.unravel_index(np.abs(curvatures).argmax(), curvatures.shape)
    center = loop[p] + normals[p] / curvatures[p, q]
    radius = 1 / abs(curvatures[p, q])

    x, y = np.meshgrid(np.linspace(-3, 3, 300), np.linspace(-1.8, 1.8, 180))
    squared = ef.project_to_curve(np.c_[x.ravel(), y.ravel()], loop, closed=True)[1]
    ax.contourf(x, y, squared.reshape(x.shape), [0, radius**2], colors=[BLUE], alpha=0.12)
    ax.fill(*loop.T, fill=False, edgecolor=BLUE, linewidth=2.5)
    for place in len(loop) // 8, 5 * len(loop) // 8:
        ax.add_patch(Circle(loop[place] - radius * normals[place], radius, fill=False, color=ORANGE, linestyle=":"))
    ax.add_patch(Circle(center, radius, facecolor="white", edgecolor=ORANGE, linewidth=2))
    ax.plot(*np.c_[center, loop[p]], color="black", marker="o", markersize=3)
    ax.annotate("τ", center, (4, -2), textcoords="offset points", va="center", fontsize=13)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def dimension(rng: np.random.Generator) -> Figure:
    photo = ndimage.gaussian_filter(load_sample_image("flower.jpg").mean(axis=2), 8)
    disc = np.array([x + 1j * y for x in range(-15, 16) for y in range(-15, 16) if x * x + y * y < 225])
    at = 12 * np.exp(2j * np.pi * rng.random((4000, 1))) * disc + 213 + 320j
    turning = ndimage.map_coordinates(photo, [at.real, at.imag]) + rng.normal(0, 0.1, at.shape)

    figure = page_wide(4)
    cases = {"a turning photograph": turning, "handwritten digits": load_digits().data}
    for ax, (name, X) in zip(figure.subplots(1, 2), cases.items(), strict=True):
        ef.plot.dimension(ef.dimension_test(X), ax=ax).set_ylabel(f"dimension of {name}")
    return figure


def manifold_test(rng: np.random.Generator) -> Figure:
    X = ring(3000, 0.05, rng)
    families = [ef.Points(6), ef.Points(12), ef.Manifolds(dim=1, volume=7, reach=0.5)]
    tests = [ef.manifold_test(X, family, max_loss=0.025, stop_early=False, work_limit=1) for family in families]

    figure = page_wide(5.6)
    top, bottom = figure.subfigures(2, 1, height_ratios=[1, 1.15])
    for ax, test, name in zip(top.subplots(1, 3), tests, ["6 points", "12 points", "a smooth loop"], strict=True):
        ax.scatter(*X.T, s=2, color=GREY, linewidths=0)
        ax.scatter(*test.witness.project(X).T, s=50 if isinstance(test.family, ef.Points) else 3, color=BLUE)
        ax.set(aspect="equal", title=f"{name}: {test.verdict}")
        ax.set_axis_off()
    ef.plot.interval(tests, ax=bottom.subplots())
    return figure


def subsample(rng: np.random.Generator) -> Figure:
    X = ef.datasets.blobs(1_000_000, k=3, ambient_dim=5, noise=0.03)[0]
    sizes = [100_000, 300_000, 1_000_000]

    figure = page_wide(3.4)
    ax = figure.subplots()
    ax.loglog(sizes, sizes, ":", color=GREY, label="all the rows")
    for eps in 0.003, 0.01, 0.03:
        drawn = [ef.subsample_fit(X[:size], ef.Points(3), eps=eps, radius=1).n_samples for size in sizes]
        ax.loglog(sizes, drawn, "o-", label=f"eps = {eps}")
    ax.set(xlabel="rows in the table", ylabel="rows drawn", title="the rows that are needed to prove a fit of 3 points")
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def kernels(rng: np.random.Generator) -> Figure:
    X = rng.random((60, 2)) * [3, 2]
    corners = np.array([[0.3, 0.4], [0.8, 1.6], [1.7, 0.6], [2.7, 1.4]])
    along = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    position = ef.project_to_curve(X, corners)[0]
    feet = np.column_stack([np.interp(position, along, column) for column in corners.T])
    cases = [("nearest_center", corners[ef.nearest_center(X, corners)[0]], "o"), ("project_to_curve", feet, "o-")]

    figure = page_wide(3.4)
    for ax, (name, nearest, style) in zip(figure.subplots(1, 2), cases, strict=True):
        ax.add_collection(LineCollection(np.stack([X, nearest], axis=1), colors=GREY, linewidths=0.7))
        ax.scatter(*X.T, s=12, color=BLUE, zorder=2)
        ax.plot(*corners.T, style, color=ORANGE, linewidth=2, markersize=8)
        ax.set(title=name, aspect="equal", xticks=[], yticks=[])
    return figure


def estimators(rng: np.random.Generator) -> Figure:
    X, target = ef.datasets.spiral(500, noise=0.02)
    position = ef.PrincipalCurve(length=7.5, prove=False).fit_transform(X)[:, 0]

    figure = page_wide(3)
    left, right = figure.subplots(1, 2, sharey=True)
    left.scatter(X[:, 0], target, s=6, color=GREY)
    left.set(xlabel="column 1 of a spiral", ylabel="target", title="a raw feature")
    right.scatter(position, target, s=6, color=BLUE)
    right.set(xlabel="position along the curve", title="after PrincipalCurve")
    return figure


def command_line(rng: np.random.Generator) -> Figure:
    iris = load_iris()
    figure = Figure(figsize=(0.65 * WIDTH, 3.8), layout="constrained")
    ef.plot.clusters(iris.data, ef.kmeans(iris.data, 3), names=iris.feature_names, ax=figure.subplots())
    return figure


FIGURES = {
    draw.__name__.replace("_", "-"): draw
    for draw in (
        *(overview, gap, kmeans, batch, proofs, codebooks, breaks),
        *(curves, tree, shapes, reach, dimension, manifold_test, subsample, kernels, estimators, command_line),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw the pictures of the README and the guides.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="where to write them")
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=FIGURES, help="draw only these")
    options = parser.parse_args()
    for name in options.only:
        FIGURES[name](np.random.default_rng(0)).savefig(options.folder / f"{name}.png", dpi=DPI)


if __name__ == "__main__":
    main()
