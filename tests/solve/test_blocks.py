import numpy as np
import pytest

from exactfit._solve.blocks import Blocks


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("count", [1, 10, 103])
def test_blocks_partition_the_rows_evenly(count, shifted, rng):
    blocks = Blocks(rng.permutation(103), count, rng if shifted else None)
    assert sorted(np.concatenate(list(blocks))) == list(range(103))
    assert np.ptp([len(block) for block in blocks]) <= 1
    assert [line[line >= 0].tolist() for line in blocks.table()] == [block.tolist() for block in blocks]
