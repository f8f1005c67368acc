"""Stretches and groups as the sample: the split, the margins and the results."""

import pickle

import numpy as np
import pandas as pd
import pytest
from known_processes import BEST_LOSS, SAMPLES, autoregressive, intervals, noise, smooth, uniform
from scipy import sparse
from scipy.stats import binom

import exactfit as ef
from exactfit import datasets
from exactfit.inference._draws import Groups, Stretches, draws_in
from exactfit.inference._shuffled import Shuffled

CALLS = {
    "dimension_test": lambda X, **options: ef.dimension_test(X, work_limit=0.1, **options),
    "manifold_test": lambda X, **options: ef.manifold_test(X, ef.Points(2), max_loss=1, work_limit=0.1, **options),
    "subsample_fit": lambda X, **options: ef.subsample_fit(X, ef.Points(2), eps=1e-3, work_limit=0.1, **options),
}


def printed(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize(("n", "span"), [(100, 2), (101, 3), (1000, 17), (50, 50)])
def test_stretches_are_equally_long_and_a_span_apart(n, span, rng):
    draws = Stretches(n, span)
    rows, counts = draws.companions(draws.pick(np.arange(draws.count), rng), n)
    stretches = np.sort(rows.reshape(draws.count, -1))
    assert (np.diff(stretches) == 1).all()
    assert (stretches[1:, 0] - stretches[:-1, -1] == span).all()
    assert 0 <= n - 1 - rows.max() < span + counts[0] - 1


@pytest.mark.parametrize("most", [1, 2, 3, 9])
def test_each_row_of_a_group_is_as_likely_as_any_other_to_be_used(most):
    labels = np.array([0, 1, 0, 2, 1, 0, 0, 1, 0, 0, 0])
    rows, counts = Groups.of(labels).companions(np.arange(len(labels)), most)
    np.testing.assert_array_equal(labels[rows], np.repeat(labels, counts))
    np.testing.assert_array_equal(np.bincount(rows), np.minimum(np.bincount(labels), most)[labels])


def test_a_draw_that_was_scored_only_in_part_is_left_out(rng):
    members = Shuffled(np.zeros((6, 1)), np.array([0, 2, 5]), Groups.of(np.array([0, 0, 1, 1, 1, 2]))).members(99)
    np.testing.assert_array_equal(members.means(np.array([1.0, 3, 5, 7])), [2])
    np.testing.assert_array_equal(members.means(np.arange(6.0)), [0.5, 3, 5])


def test_copies_within_groups_add_no_confidence(rng):
    """Whatever the groups' sizes, the results are those for one row of each."""
    X = rng.uniform(-0.7, 0.7, (600, 2))
    labels = np.repeat(np.arange(600), np.where(X[:, 0] > 0, 5, 1))

    def test(X, groups):
        witness = Origin()
        return ef.manifold_test(X, ef.Points(1), max_loss=0.0, radius=1, groups=groups, witness=witness, work_limit=1)

    copied, single = test(X[labels], labels), test(X, "rows")
    assert (copied.n_training, copied.n_held_out, copied.unit) == (200, 400, "groups")
    assert copied.upper == pytest.approx(single.upper)
    assert copied.lower == pytest.approx(single.lower, rel=0.1)


class Origin:
    def fit(self, X, family):
        return ef.inference.PointSet(np.zeros((1, X.shape[1])))


def test_a_witness_sees_whole_training_groups_and_is_scored_on_the_others(rng):
    fitted, scored = [], []

    class Recorder:
        def fit(self, X, family):
            fitted.extend(X[:, 0])
            return self

        def belongs_to(self, family):
            return True

        def squared_distance(self, X):
            scored.extend(X[:, 0])
            return (X**2).sum(axis=1)

    labels = rng.permutation(np.repeat(np.arange(1, 91), 4))
    X = np.c_[labels, rng.random(360)]
    ef.manifold_test(X, ef.Points(1), max_loss=1e9, radius=99, groups=labels, witness=Recorder())
    scored.remove(0)  # the centre
    assert (len(fitted), len(scored)) == (120, 240)
    assert not set(fitted) & set(scored)


@pytest.mark.parametrize("name", SAMPLES)
def test_intervals_hold_under_dependence(name):
    lower, upper, _ = intervals(SAMPLES[name], 0.2, 15)
    assert ((lower > BEST_LOSS) | (upper < BEST_LOSS)).sum() <= binom.isf(0.01, 15, 0.1)
    assert 0.1 < np.median(lower) < np.median(upper) < 0.5


def test_a_smooth_path_through_noise_is_not_called_a_curve(rng):
    X = smooth(3000, 10, rng, 100)
    with pytest.raises(ValueError, match=r"look dependent.*too few to claim anything.*groups"):
        ef.dimension_test(X)
    test = ef.manifold_test(X, ef.Curves(1000), max_loss=1)
    assert (test.verdict, test.lower, test.upper, test.witness) == ("undecided", 0, np.inf, None)
    fit = ef.subsample_fit(X, ef.Points(2), n_samples=500)
    assert (fit.status, fit.excess_bound, fit.n_samples) == ("stalled", np.inf, 500)
    assert fit.fit.loss < X.var(axis=0).sum()
    for result in test, fit:
        assert "too few to claim anything" in printed(result)


@pytest.mark.parametrize("name", CALLS)
def test_results_name_their_draws_and_their_assumption(name, rng):
    X = autoregressive(3000, 3, rng, 0.7)
    labels = np.arange(3000) // 30
    for groups, unit, words in [
        (None, "stretches", "or more apart are independent"),
        (labels, "groups", "the 100 groups are independent"),
        ("rows", "rows", ""),
    ]:
        result = pickle.loads(pickle.dumps(CALLS[name](X, groups=groups)))
        counted = result.n_samples if name == "subsample_fit" else result.n_training + result.n_held_out
        assert result.unit == unit
        assert words in printed(result)
        assert unit == "rows" or counted == draws_in(X, groups).count


def test_a_circle_sorted_into_classes_keeps_its_dimension():
    X = datasets.sphere(2000, 1, ambient_dim=3, noise=0.002)
    result = ef.dimension_test(X[np.argsort(X @ X[0] > 0, kind="stable")], work_limit=2)
    assert (result.lower, result.upper, result.unit) == (1, 1, "rows")
    assert "looks sorted" in printed(result)


@pytest.mark.parametrize("options", [{"eps": 1e-4}, {"n_samples": 10**6}])
def test_a_subsample_takes_each_group_once(options, rng):
    X = np.c_[np.arange(9000) // 3 / 3000, rng.random(9000)]
    read = []

    class Watched:
        shape = X.shape

        def __getitem__(self, numbers):
            read.append(numbers // 3)
            return X[numbers]

    result = ef.subsample_fit(Watched(), ef.Points(1), groups=np.arange(9000) // 3, radius=2, **options)
    draws = [groups for groups in read if len(set(groups)) == len(groups)]  # the other reads are for fitting
    assert sorted(np.concatenate(draws)) == list(range(3000))
    assert (result.n_samples, result.delta) == (3000, 0.05)
    if "eps" in options:
        assert result.status == "stalled"
        assert not set((result.sample[:, 0] * 3000).round()) & set(draws[-1])


def test_a_subsample_of_a_series_bounds_the_excess_for_the_population_behind_it():
    for seed in range(10):
        X = uniform(autoregressive(700, 1, np.random.default_rng(seed), 0.6))
        result = ef.subsample_fit(X, ef.Points(1), eps=1e-6, radius=1, work_limit=0.2)
        assert result.fit.centers.item() ** 2 < result.excess_bound < 1


def test_under_a_kernel_the_order_is_judged_by_the_kernel(rng):
    for X, unit in (noise(900, 3, rng), "rows"), (smooth(900, 3, rng, 3), "stretches"):
        assert ef.subsample_fit(X @ X.T, ef.Points(1), eps=9, kernel="precomputed").unit == unit


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda labels: [f"subject {-label}" for label in labels],
        lambda labels: pd.Series(labels, dtype="Int64"),
        lambda labels: pd.Series(labels).astype(str).astype("category"),
        lambda labels: labels.astype("datetime64[D]"),
        lambda labels: [label if label % 2 else str(label + 1) for label in labels.tolist()],
    ],
)
def test_the_kind_of_label_changes_nothing(convert, rng):
    X, labels = noise(400, 2, rng), rng.integers(60, size=400)
    assert CALLS["manifold_test"](X, groups=convert(labels)).upper == CALLS["manifold_test"](X, groups=labels).upper


@pytest.mark.parametrize("name", CALLS)
def test_sparse_rows_take_groups(name, rng):
    X = sparse.random_array((600, 100), density=0.05, rng=rng)
    assert CALLS[name](X, groups=np.arange(600) % 100).unit == "groups"


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("subject", "must be \"rows\", or one label for each of the 50 rows, not 'subject'"),
        (np.arange(49), r"shape \(49,\)"),
        (np.zeros(50), "only one label"),
        ([*range(49), None], "no label for row 49"),
        (np.r_[np.nan, :49], "no label for row 0"),
        (pd.Series([*range(49), None], dtype="string"), "no label for row 49"),
        (pd.Series([[i] for i in range(50)]), "labels such as numbers or strings"),
        (pd.Series(np.arange(50))[::-1], "the index of groups"),
    ],
)
def test_bad_groups_are_named(name, groups, message, rng):
    with pytest.raises(ValueError, match=message):
        CALLS[name](pd.DataFrame(noise(50, 2, rng)), groups=groups)


def test_few_groups(rng):
    X, labels = noise(300, 2, rng), np.arange(300) % 2
    assert CALLS["manifold_test"](X, groups=labels).verdict == "undecided"
    for options in {"eps": 0.1}, {"n_samples": 100}:
        assert ef.subsample_fit(X, ef.Points(5), groups=labels, **options).status == "stalled"
    with pytest.raises(ValueError, match="X has 2 groups"):
        ef.dimension_test(X, groups=labels)
    with pytest.raises(ValueError, match="a sampler must return independent rows"):
        ef.subsample_fit(lambda n, rng: X[:n], ef.Points(1), eps=1, groups=labels)
