import pytest

import exactfit as ef


@pytest.mark.parametrize(
    "call",
    [
        lambda X: ef.manifold_test(X, ef.Points(2), max_loss=0.0),
        lambda X: ef.dimension_test(X),
        lambda X: ef.subsample_fit(X, ef.Points(2), eps=0.1),
        lambda X: ef.subsample_fit(lambda n, rng: rng.choice(X, n), ef.Points(2), eps=0.1),
    ],
)
def test_a_spread_whose_square_underflows_is_refused(call):
    with pytest.raises(ValueError, match="underflow"):
        call(ef.datasets.sphere(500, 1) * 1e-200)
