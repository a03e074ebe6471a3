import numpy as np
import pytest
from numpy.testing import assert_array_equal

from melmill.compat.coqui import prepare_data, prepare_stop_target, prepare_tensor
from melmill.errors import UsageError


def test_each_pads_at_the_end_and_keeps_the_dtype():
    tokens, stops = [np.int32([1]), np.int32([2, 3])], [np.float32([1]), np.float32([0, 1])]

    assert_array_equal(prepare_data(tokens), np.int32([[1, 0], [2, 3]]), strict=True)
    assert_array_equal(
        prepare_tensor([row[None] for row in tokens], 3), np.int32([[[1, 0, 0]], [[2, 3, 0]]]), strict=True
    )
    assert_array_equal(prepare_stop_target(stops, 2), np.float32([[1, 1], [0, 1]]), strict=True)
    assert_array_equal(prepare_stop_target(stops, 3, generation="tuple10"), [[1, 0, 0], [0, 1, 0]])


def test_frames_first_is_refused():
    with pytest.raises(UsageError, match="differ only in length"):
        prepare_tensor([np.ones((5, 80)), np.ones((7, 80))], 1)
