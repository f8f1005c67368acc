import pytest
from soak_rounds import ROUNDS


@pytest.mark.parametrize("one_round", ROUNDS)
def test_a_slice_of_the_general_soak(one_round, rng):
    results = [result for _ in range(25) for result in one_round(rng)]
    assert [result for result in results if not result[2] <= result[3]] == []
    assert any(bound > 0.99 * optimum for _, _, bound, optimum in results)
