import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from melmill.cli import main
from melmill.compat import nii


def show(*arguments):
    return CliRunner().invoke(main, ["show", *map(str, arguments)])


def test_a_record_is_listed(reference):
    lines = [line.split(maxsplit=1) for line in show(reference / "nii/source_vctk_8.tfrecord").stdout.splitlines()]

    assert ["text", "'six spoons.'"] in lines
    assert ["speaker_id", "225"] in lines


@pytest.mark.parametrize(("name", "rows"), [("training_result", 2), ("postnet_result", 2), ("target_no_frames", 1)])
def test_each_item_gets_a_row_of_the_picture(name, rows, reference, tmp_path):
    assert show(reference / f"nii/{name}.tfrecord", "--png", tmp_path / "a.png").exit_code == 0
    assert len(imread(tmp_path / "a.png")) == 260 * rows


def test_ids_stay_text_and_a_diverged_prediction_is_drawn(tmp_path):
    frames = [np.full((3, 2), np.nan)]
    nii.write_postnet_training_result(1, ["$\\frac$\x1b[2J"], frames, frames, [3], tmp_path / "r.tfrecord")
    result = show(tmp_path / "r.tfrecord", "--png", tmp_path / "a.png")

    assert (result.exit_code, "\x1b" in result.output) == (0, False)


def test_a_cut_record_fails_and_a_source_has_nothing_to_draw(reference, tmp_path):
    (tmp_path / "r.tfrecord").write_bytes((reference / "nii/target_clip.tfrecord").read_bytes()[:999])
    cut, source = show(tmp_path / "r.tfrecord"), show(reference / "nii/source_mixed.tfrecord", "--png", tmp_path / "a")

    assert (cut.exit_code, "offset 0" in cut.stderr) == (1, True)
    assert (source.exit_code, "no spectrogram" in source.stderr) == (2, True)
