import pytest

import exactfit as ef


@pytest.mark.parametrize("dim", [1, 2, 3, 7])
def test_a_noisy_sphere_has_its_dimension(dim):
    assert ef.estimate_dimension(ef.datasets.sphere(1500, dim, ambient_dim=20, noise=0.005)).dimension == dim
