import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import melmill
from melmill.audio.timing import frames_between, tile
from melmill.recipe import DurationsSpec


@given(st.lists(st.floats(0, 0.4), min_size=1, max_size=40), st.integers(1, 1024), st.integers(1, 900), st.booleans())
def test_durations_sum_to_the_frames(seconds, hop, total, ceiling):
    recipe = melmill.load_recipe(
        "hifigan", {"mel.hop_length": hop, "durations.rounding": "ceiling" if ceiling else "center"}
    )

    durations = frames_between(np.cumsum(seconds), recipe, total)

    assert (len(durations), durations.sum()) == (len(seconds), total)
    assert durations.min() >= 0


@pytest.mark.parametrize(("name", "expected"), [("hifigan", [2, 4, 4]), ("tacotron2", [3, 3, 4])])
def test_a_frame_belongs_to_the_token_that_holds_its_centre(name, expected):
    ends = np.array([2.4, 5.6, 10]) * 256 / 22050

    assert frames_between(ends, melmill.load_recipe(name), 10).tolist() == expected


def test_each_run_of_gaps_and_empty_labels_becomes_one_silence():
    intervals = [(0.1, 0.2, "a"), (0.2, 0.3, ""), (0.4, 0.5, " "), (0.6, 0.7, "b"), (0.7001, 0.95, "c")]

    assert tile(intervals, 1.0, DurationsSpec()) == (["sil", "a", "sil", "b", "c"], [0.1, 0.2, 0.6, 0.7, 0.95])


@pytest.mark.parametrize(
    "intervals", [[], [(0, 0.8, "a")], [(0, 1.2, "a")], [(0, 0.6, "a"), (0.5, 1, "b")], [(0, float("nan"), "a")]]
)
def test_labels_that_do_not_fit_are_refused(intervals):
    with pytest.raises(melmill.MelmillError):
        tile(intervals, 1.0, DurationsSpec())
