import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import exactfit as ef

# The checks fit pure noise hundreds of times, and a default budget would go on narrowing gaps that they never read.
ESTIMATORS = [
    ef.ExactKMeans(work_limit=0.2),
    ef.PrincipalCurve(work_limit=0.03),
    ef.PrincipalTree(work_limit=0.03),
    ef.PrincipalManifold(topology="sheet"),
]


def too_few_rows(estimator):
    checks = ["check_sample_weights_shape", "check_sample_weights_not_overwritten"]
    return dict.fromkeys(checks if isinstance(estimator, ef.PrincipalManifold) else [], "it has only 4 distinct rows")


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=too_few_rows)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
    ],
)
def test_scikit_learns_dataframe_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_a_failed_fit_changes_nothing(estimator, rng):
    good = pd.DataFrame(rng.standard_normal((12, 2)), columns=["a", "b"])
    bad = pd.DataFrame(np.full((9, 3), np.nan), columns=["x", "y", "z"])
    model = clone(estimator).set_params(prove=False)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(bad)
    with pytest.raises(NotFittedError):
        model.transform(good)
    assert vars(model) == model.get_params()

    before = pickle.dumps(model.fit(good))
    for X in bad, bad.to_numpy():
        with pytest.raises(ValueError, match="NaN"):
            model.fit(X)
        assert pickle.dumps(model) == before


def test_an_interrupted_fit_changes_nothing():
    def interrupt(X, k, random_state):
        raise KeyboardInterrupt

    model = ef.ExactKMeans(2).fit([[0], [1], [5]]).set_params(init=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.eye(4))
    assert model.predict([[6]]).tolist() == [1]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_the_work_limit_reaches_the_search(estimator, rng):
    X = rng.standard_normal((300, 4))
    assert clone(estimator).set_params(work_limit=0.001).fit(X).status_ == "work_limit"
    with pytest.raises(ValueError, match="work_limit must be at least 0"):
        clone(estimator).set_params(work_limit=-1).fit(X)


@pytest.mark.parametrize(("release", "count"), [("202a309", 2), ("74939cf", 3)])
def test_stored_estimators_get_the_newer_parameters(release, count):
    stored = pickle.loads((Path(__file__).parents[1] / "stored" / f"{release}.pickle").read_bytes())
    models = [value for value in stored.values() if isinstance(value, tuple(map(type, ESTIMATORS)))]
    assert len(models) == count
    for model in models:
        assert model.get_params()["work_limit"] is None
        assert repr(clone(model)) == repr(model)


def test_kmeans_has_the_published_optimum_of_iris():
    frame = load_iris(as_frame=True).data
    model = pickle.loads(pickle.dumps(ef.ExactKMeans(3).fit(frame)))
    assert model.inertia_ == pytest.approx(78.8514, abs=1e-4)
    assert model.status_ == "optimal"
    assert model.inertia_ * (1 - 1e-6) <= model.inertia_lower_bound_ <= model.inertia_
    assert model.lower_bound_ == pytest.approx(model.inertia_lower_bound_ / 150)
    assert model.score(frame) == pytest.approx(-model.inertia_)
    np.testing.assert_array_equal(model.predict(frame), model.labels_)


@pytest.mark.parametrize(("form", "offset"), [(np.asarray, 1e8), (sparse.csr_array, 0)])
def test_transform_gives_distances(form, offset, rng):
    X = rng.standard_normal((20, 3)) + offset
    model = ef.ExactKMeans(4, random_state=np.random.RandomState(0)).fit(form(X))
    np.testing.assert_allclose(model.transform(form(X)), cdist(X, model.cluster_centers_), rtol=1e-9)


def test_more_clusters_than_distinct_rows():
    assert ef.ExactKMeans(4).fit([[8], [3], [8], [3]]).labels_.tolist() == [1, 0, 1, 0]


def test_a_grid_search_finds_the_number_of_clusters(rng):
    y = rng.integers(3, size=45)
    X = pd.DataFrame(10 * np.eye(3)[y] + rng.standard_normal((45, 3)), columns=["a", "b", "c"])
    search = GridSearchCV(
        make_pipeline(StandardScaler(), ef.ExactKMeans()),
        {"exactkmeans__n_clusters": [2, 3, 4]},
        scoring="adjusted_rand_score",
        cv=KFold(3),
    )
    assert search.fit(X, y).best_params_ == {"exactkmeans__n_clusters": 3}


def test_positions_along_an_arc_predict_its_angle(rng):
    angle = rng.uniform(0, 5, 120)
    X = np.c_[np.cos(angle), np.sin(angle)] + 0.02 * rng.standard_normal((120, 2))
    search = GridSearchCV(
        make_pipeline(ef.PrincipalCurve(prove=False), LinearRegression()),
        {"principalcurve__length": [1.0, 5.0]},
        cv=KFold(3),
    ).fit(X, angle)
    assert search.best_params_ == {"principalcurve__length": 5.0}
    assert search.best_score_ > 0.99


@pytest.mark.parametrize("closed", [False, True])
def test_inverse_transform_gives_the_nearest_points(closed, rng):
    X = rng.standard_normal((9, 2))
    model = ef.PrincipalCurve(3.0, closed=closed).fit(X)
    feet = model.inverse_transform(model.transform(X))
    assert ((X - feet) ** 2).sum(axis=1).mean() == pytest.approx(model.loss_) == -model.score(X)
    beyond = model.inverse_transform([1, 1 + model.length_])
    np.testing.assert_allclose(beyond[1], beyond[0] if closed else model.vertices_[-1])
