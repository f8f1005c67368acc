"""What users stored with a release opens in every later one."""

import dataclasses
import io
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import exactfit as ef

HERE = Path(__file__).parent
WRITER = runpy.run_path(HERE / "write.py")


@pytest.mark.parametrize("path", sorted(HERE.glob("*.pickle")), ids=lambda path: path.stem)
def test_a_releases_pickles_open_whole_and_can_be_stored_again(path):
    subprocess.run([sys.executable, "-c", f"import pickle; pickle.load(open({str(path)!r}, 'rb'))"], check=True)
    stored = pickle.loads(pickle.dumps(pickle.loads(path.read_bytes())))
    for value in stored.values():
        assert repr(value)
        if dataclasses.is_dataclass(value):
            assert set(vars(value)) == {field.name for field in dataclasses.fields(value)}
    is_first = path.stem == "202a309"  # which recorded neither the tolerance nor the method
    assert (stored["kmeans"].centers.tolist(), stored["kmeans"].tol) == ([[0, 1], [9, 1]], None if is_first else 1e-6)
    assert stored["kmeans_batch"].status[0] is stored["curve_path"].fits[1].status is ef.Status.OPTIMAL
    assert stored["ExactKMeans"].predict(WRITER["POINTS"]).tolist() == [0, 0, 1, 1]
    assert (stored["ExactKMeans"].method_ is None) == is_first
    assert stored["PrincipalCurve"].score(WRITER["POINTS"]) == pytest.approx(-stored["fit_curve"].loss)
    assert stored["test_manifolds"].witness.squared_distance([[3.0, 0]]) == pytest.approx([4], abs=1e-3)
    assert stored["test_manifolds"].witness.belongs_to(stored["test_manifolds"].family)
    assert (np.sign(stored["shatter_count"].vectors([True, False, True]).min(axis=0)) == [1, -1, 1]).all()


def test_stored_manifolds_and_codebooks_give_the_answers_that_they_gave():
    stored = pickle.loads((HERE / "74939cf.pickle").read_bytes())
    assert [fit.topology for fit, *_ in stored["surfaces"]] == ["cylinder", "sphere"]
    for fit, rows, nearest, coordinates in stored["surfaces"]:
        np.testing.assert_allclose(fit.project(rows), nearest, atol=1e-7)
        np.testing.assert_allclose(fit.transform(rows), coordinates, atol=1e-7)
    circle, sphere = stored["fit_manifold"]
    assert (circle.volume, sphere.volume) == pytest.approx((2 * np.pi, 2 * np.pi**2), rel=0.02)
    assert stored["PrincipalManifold"].project([[3.0, 0]]) == pytest.approx(np.array([[1, 0]]), abs=0.01)
    assert stored["PrincipalManifold"].get_params()["n_components"] == 1
    assert (stored["dimension_test"].lower, stored["dimension_test"].upper) == (1, 1)
    assert repr(stored["dimension_test"]).startswith("The dimension is 1, with probability 0.95.")
    assert ef.plot.dimension(stored["dimension_test"], ax=Figure().add_subplot()).patches
    assert stored["quantize"].dequantize().tolist() == WRITER["POINTS"].T.tolist()
    assert stored["kmeans_path"].loss.tolist() == [21.25, 1]
    assert stored["verify"].gap <= 1e-6


def test_new_pickles_name_only_public_paths():
    modules = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Listing(io.BytesIO(pickle.dumps(WRITER["one_of_everything"]()))).load()
    assert {name for name in modules if "exactfit" in name} == {
        "exactfit",
        "exactfit.inference",
        "exactfit.manifolds",
        "exactfit.shattering",
    }
