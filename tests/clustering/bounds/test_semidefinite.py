"""The semidefinite bound with cuts and branching, against enumeration, cvxpy and its own definition."""

import itertools

import numpy as np
import pytest
from labelings import optimal_loss
from scipy import sparse
from searches import StopsAfter, blobs, bound_blocks, search_of, small_searches

import exactfit as ef
from exactfit._core.run import Run
from exactfit._core.team import Team
from exactfit.clustering.bounds import _cuts, _violations, blocks, branching, partition, semidefinite, spectral
from exactfit.clustering.bounds.semidefinite import Block, Dual, Relaxation


def every_cut(n):
    return np.array(
        [(i, j, h) for i, j in itertools.permutations(range(n), 2) for h in [-1, *range(j + 1, n)] if h != i]
    )


def every_star(n):
    return np.array([(i, *others) for i in range(n) for others in itertools.combinations(set(range(n)) - {i}, 3)])


def excess(z, i, j, h):
    return z[i, j] - z[i, i] + (z[i, h] - z[j, h] if h >= 0 else 0)


def star_excess(z, i, j, h, g):
    return z[i, j] + z[i, h] + z[i, g] - z[j, h] - z[j, g] - z[h, g] - z[i, i]


def test_cuts_hold_for_every_clustering_and_branches_part_them(rng):
    weights = rng.exponential(size=5)
    branches = [[[0, 3, _cuts.APART]], [[0, 3, _cuts.TOGETHER], [3, 0, _cuts.TOGETHER]]]
    matrices = [
        _cuts.combination(np.array(cuts), np.ones(len(cuts)), weights)[0]
        for cuts in [*every_cut(5)[:, None], *every_star(5)[:, None], *branches]
    ]
    for labels in map(np.array, itertools.product(range(3), repeat=5)):
        Z = (labels[:, None] == labels) * np.sqrt(np.outer(weights, weights)) / np.bincount(labels, weights)[labels]
        *valid, apart, together = np.einsum("cij,ij->c", matrices, Z) < 1e-12
        assert all(valid)
        assert together == (labels[0] == labels[3])
        assert apart != together


@pytest.mark.parametrize("n", [5, 16, 37])
def test_the_violations_found_are_the_worst_for_their_pair(n, rng):
    rows = rng.random((n, 3), np.float32) ** 2
    z = rows @ rows.T
    cuts = _violations.violated(rows, 3, 4, 1e-3, 1, Team())
    assert len(cuts)
    assert all(len(set(cut)) == 3 for cut in cuts.tolist())
    assert (np.diff(cuts[:, 0]) >= 0).all()
    for i, j, h in cuts:
        assert excess(z, i, j, h) > 0.999e-3 * z[i, i]
        worst = [max(excess(z, i, kept, other) for other in range(n) if other not in (i, kept)) for kept in (j, h)]
        assert h < 0 or excess(z, i, j, h) >= min(worst) - 1e-6


@pytest.mark.parametrize("n", [16, 37])
def test_the_stars_found_are_violated_and_combine_as_defined(n, rng):
    rows, weights = rng.random((n, 6), np.float32) ** 3, rng.exponential(size=n)
    z = (rows @ rows.T).astype(float)
    stars = _violations.violated(rows, 4, 4, 1e-3, 1, Team()).astype(np.intp)
    assert len(stars)
    assert all(len(set(star)) == 4 for star in stars.tolist())
    assert (np.diff(stars[:, 0]) >= 0).all()
    assert (star_excess(z, *stars.T) > 0.999e-3 * z.diagonal()[stars[:, 0]]).all()

    amounts = rng.random(len(stars) + 1)
    matrix = _cuts.combination(np.vstack([stars, [0, 1, 2, _cuts.NO_POINT]]), amounts, weights)[0]
    expected = amounts @ [*star_excess(z, *stars.T), excess(z, 0, 1, 2)]
    assert np.vdot(matrix, z * np.sqrt(np.outer(weights, weights))) == pytest.approx(expected)


def test_it_reaches_the_value_of_the_relaxation_with_every_cut():
    import cvxpy as cp

    rng = np.random.default_rng(2)  # of few points, stars seldom add anything
    X, weights = rng.normal(size=(13, 30)), rng.uniform(0.3, 1, 13)
    roots, Z = np.sqrt(weights), cp.Variable((13, 13), PSD=True)
    objective = cp.Minimize(cp.sum(cp.multiply(np.outer(roots, roots) * ((X[:, None] - X) ** 2).sum(axis=2) / 2, Z)))
    z, (i, j, h) = cp.multiply(Z, 1 / np.outer(roots, roots)), every_cut(13).T
    plain = [Z >= 0, Z @ roots == roots, cp.trace(Z) == 3]
    cuts = z[i, j] - z[i, i] + cp.multiply(h >= 0, z[i, h] - z[j, h]) <= 0
    stars = star_excess(z, *every_star(13).T) <= 0
    without, with_cuts, with_stars = (
        cp.Problem(objective, plain + more).solve(solver=cp.CLARABEL) for more in ([], [cuts], [cuts, stars])
    )
    assert without * 1.001 < with_cuts < with_stars / 1.0009
    with Run(n_jobs=1) as run:
        for form, keep in itertools.product([X, sparse.csr_array(X)], [True, False]):
            bound = semidefinite.proof(Block(form, weights, np.arange(13) % 3, 3, 0.0, 500, 0), run, keep=keep)[0]
            value = with_cuts if keep else with_stars  # the checker knows no stars
            assert value * 0.9995 < bound < value * (1 + 1e-7)


@pytest.mark.parametrize("sizes", [(0.3, 0.36), (0.31, np.inf), (0.0, 0.35)])
def test_with_limits_it_reaches_the_value_of_the_relaxation_in_their_box(sizes, rng):
    import cvxpy as cp

    X, weights = rng.normal(size=(11, 3)) ** 3, rng.dirichlet(np.full(11, 8))
    roots, Z = np.sqrt(weights), cp.Variable((11, 11), PSD=True)
    objective = cp.Minimize(cp.sum(cp.multiply(np.outer(roots, roots) * ((X[:, None] - X) ** 2).sum(axis=2) / 2, Z)))
    z, (i, j, h) = cp.multiply(Z, 1 / np.outer(roots, roots)), every_cut(11).T
    free = [Z >= 0, Z @ roots == roots, cp.trace(Z) == 3]
    free.append(z[i, j] - z[i, i] + cp.multiply(h >= 0, z[i, h] - z[j, h]) <= 0)
    free.append(star_excess(z, *every_star(11).T) <= 0)
    box = [cp.diag(z) >= 1 / sizes[1], sizes[0] * z <= 1]
    without, value = (cp.Problem(objective, each).solve(solver=cp.CLARABEL) for each in (free, free + box))
    with Run(n_jobs=1) as run:
        relaxation = Relaxation.of(Block(X, weights, np.arange(11) % 3, 3, 0.0, 0, 0, sizes), run)
        relaxation.advance(run, 0.1, value)
    assert without * 1.02 < value * 0.998 < relaxation.bound < value * (1 + 1e-7)


def test_converged_steps_stay_converged_in_single_precision(rng):
    """The leading vectors' residuals are then rounding alone, and must not be followed."""
    X = blobs(rng, 400, 12, 2, 1.0)
    search = search_of(X, 2)
    with Run(n_jobs=1) as run:
        relaxation = Relaxation.of(Block(search.points, search.weights, search.labels, 2, 0.0, 0, 0), run)
        for _ in range(30):
            relaxation._round(run, Team())
        estimates = [
            relaxation.admm.advance(1, Team(), run.stop) * relaxation.admm.estimate(Team()) for _ in range(300)
        ]
    assert relaxation.admm.single
    assert np.ptp(estimates) < 2e-3 * relaxation.cost


def test_a_team_changes_no_bit(rng):
    block = Block(rng.normal(size=(450, 6)), rng.uniform(0.5, 1, 450), np.arange(450) % 4, 4, 0.0, 25, 0)
    bounds = set()
    for threads in 1, 3:
        with Run(n_jobs=threads) as run:
            bounds.add(semidefinite.bound(block, run))
    assert len(bounds) == 1
    assert bounds.pop() > 0


def test_any_multipliers_give_a_valid_bound(rng):
    X, weights = rng.normal(size=(8, 5)), rng.uniform(0.3, 1, 8)
    cuts = np.vstack([np.pad(every_cut(8), [(0, 0), (0, 1)], constant_values=_cuts.NO_POINT), every_star(8)])
    gram, rounding = spectral.centred_gram(X, weights)
    optimum = optimal_loss(X, 3, weights) * weights.sum()
    for scale, cut_scale in itertools.product((0, 0.1, 1, 1e12, np.nan), repeat=2):
        dual = Dual(scale * rng.normal(size=(8, 8)), cuts, cut_scale * rng.normal(size=len(cuts)) / 100)
        assert semidefinite.certified(gram, dual, weights, 3, rounding) <= optimum


def test_each_branch_bounds_its_own_clusterings_tightly(rng):
    X, weights = rng.normal(size=(9, 4)), rng.uniform(0.3, 1, 9)
    labelings = np.array(list(itertools.product(range(2), repeat=9)))[1:-1]
    costs = np.array(
        [
            sum(
                weights[part] @ ((X[part] - np.average(X[part], 0, weights[part])) ** 2).sum(axis=1)
                for part in (labels == 0, labels == 1)
            )
            for labels in labelings
        ]
    )
    with Run(n_jobs=1) as run:
        root = Relaxation.of(Block(X, weights, np.arange(9) % 2, 2, 0.0, 0, 0), run)
        root.advance(run, 0.01, np.inf)
        for j in range(1, 5):
            joined = labelings[:, 0] == labelings[:, j]
            for cuts, inside in (
                ([[0, j, _cuts.APART]], ~joined),
                ([[0, j, _cuts.TOGETHER], [j, 0, _cuts.TOGETHER]], joined),
            ):
                leaf = root.branch(np.array(cuts))
                leaf.advance(run, 0.1, np.inf)
                assert costs[inside].min() / 1.01 < leaf.bound <= costs[inside].min()


def test_branching_is_never_above_the_optimum(rng, monkeypatch):
    """Leaves are split long before they settle, so that small input gets a tree."""
    monkeypatch.setattr(Relaxation, "stalled", lambda self, *_: self.steps >= 10)
    branched = 0
    for search, optimum in small_searches(rng, 100):
        engine = branching.BranchAndCut(search)
        with StopsAfter(rng.integers(200)) if rng.random() < 0.3 else Run(n_jobs=1) as run:
            engine.step(run, 0.05)
        assert search.proven() <= optimum
        branched += engine.leaves > 1
    assert branched > 10


@pytest.mark.parametrize("keeps_evidence", [False, True])
def test_branching_closes_a_gap_that_the_cuts_leave(keeps_evidence):
    X = np.random.default_rng(6).normal(size=(11, 8))
    search, optimum = search_of(X, 3, tol=1e-4), optimal_loss(X, 3)
    search.keeps_evidence = keeps_evidence
    with Run(n_jobs=1) as run:
        branching.BranchAndCut(search).step(run, 5.0)
    assert search.proven() <= optimum
    assert (search.proven() > optimum * (1 - 2e-4)) == ("branching" in search.bound.method) == (not keeps_evidence)


class Estimating:
    """An ADMM whose estimates are given."""

    single = False

    def __init__(self, admm, estimate):
        self._admm = admm
        self.estimate = lambda team: estimate()

    def __getattr__(self, name):
        return getattr(self._admm, name)


def test_a_branch_that_is_catching_up_with_its_parent_has_not_stalled(rng):
    search = search_of(rng.normal(size=(30, 4)), 3)
    with Run(n_jobs=1) as run:
        block = Block(search.points, search.weights, search.labels, 3, 0.0, 0, 0)
        parent = Relaxation.of(block, run)
        parent.advance(run, 0.0, np.inf)
        parent.bound = 0.999
        child = parent.branch(np.array([[0, 1, _cuts.APART]], np.intp))
        child.admm = Estimating(child.admm, lambda: 1 - 1 / min(child.steps, 400) ** 1.1)
        child.advance(run, np.inf, 1.0, stall=0.1)
    assert child.bound == 0.999
    assert 400 < child.steps < 2000


def test_cuts_prove_noise_optimal_with_weights_and_under_a_kernel(rng):
    X, weights = rng.normal(size=(70, 30)), rng.integers(1, 4, 70)
    fits = [
        ef.kmeans(X, 2, sample_weight=weights, tol=1e-4),
        ef.kmeans(X @ X.T, 2, sample_weight=weights, kernel="precomputed", tol=1e-4),
    ]
    assert all(fit.status == "optimal" and fit.method.startswith("semidefinite") for fit in fits)
    assert fits[0].loss == pytest.approx(fits[1].loss, rel=1e-4)


@pytest.mark.parametrize("count", [1, 3])
def test_the_evidence_gives_the_bound(count, rng):
    search = search_of(rng.normal(size=(150, 6)), 3, rng.uniform(0.5, 1, 150))
    search.keeps_evidence = True
    with Run(n_jobs=1) as run:
        if count == 1:
            branching.BranchAndCut(search).step(run, 0.05)
        bound = search.bound if count == 1 else bound_blocks(search, run, count, 40)
    value, used = 0.0, np.zeros(150)
    for rows, weights, multipliers, cuts, amounts in bound.evidence:
        assert len(cuts)
        assert multipliers.min() >= 0
        assert amounts.min() >= 0
        points, roots = search.points[rows], np.sqrt(weights)
        costs = ((points[:, None] - points) ** 2).sum(axis=2) / 2 * np.outer(weights, weights)
        for (i, j, h), amount in zip(cuts, amounts, strict=True):
            for place, sign in [((i, j), 1), ((i, i), -1), ((i, h), h >= 0), ((j, h), -int(h >= 0))]:
                costs[place] += sign * amount
        matrix = (costs + costs.T) / 2 / np.outer(roots, roots) - multipliers
        basis = np.linalg.qr(roots[:, None], mode="complete")[0]
        matrix = basis.T @ matrix @ basis
        value += matrix[0, 0] + np.linalg.eigvalsh(matrix[1:, 1:])[:2].sum()
        used[rows] += weights
    assert value * (1 - 1e-8) < bound.value < value
    assert (used <= search.weights * (1 + 1e-12)).all()


def test_the_bound_rises_with_a_budget_too_small_for_every_block(rng):
    search, gaps = search_of(blobs(rng, 6000, 20, 4, 0.8), 4), []
    engine, whole = blocks.SemidefiniteBlocks(search), blocks.splits_of(search)[0].work
    spent = 0.0
    for _ in range(4):
        with Run(n_jobs=1) as run:
            spent += engine.step(run, 0.3 * whole)
        gaps.append(search.gap)
    assert 1 > gaps[0] > gaps[1] > gaps[2] > gaps[3] > 0
    assert gaps[3] < 0.15
    assert spent < 1.3 * whole  # each step went on from the one before


def test_balanced_blocks_share_the_covariance(rng):
    search = search_of(rng.normal(size=(4000, 5)), 2)
    with Run(n_jobs=1) as run:
        partitions = [partition.balanced(search, 20, run, tries) for tries in (6, 40)]
    spreads = [
        np.std([np.cov(search.points[each.members(index)[0]].T) for index in range(20)], axis=0).mean()
        for each in partitions
    ]
    assert spreads[1] < spreads[0] / 3
