import json

import numpy as np
import parselmouth
import pytest
import soundfile
from click.testing import CliRunner
from msgspec.structs import replace
from parselmouth.praat import call

import melmill
from melmill.cli import main


def align(*arguments):
    return CliRunner().invoke(main, ["align", *map(str, arguments)], catch_exceptions=False)


def tier(path, number):
    grid = parselmouth.read(str(path))
    asks = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    count = call(grid, "Get number of intervals", number)
    return [[call(grid, ask, number, place) for ask in asks] for place in range(1, count + 1)]


@pytest.fixture(scope="module")
def aligned(tones, prepare):
    rows = tones[0]
    store = prepare([replace(rows[0], text=rows[1].text), *rows[1:]], blank=True, bos=True)
    return store.path, json.loads(align(store.path, "--json").stdout)


def test_the_report_and_the_store_hold_the_warnings(aligned):
    path, report = aligned

    assert report["utterances"] == len(report["scores"]) == 50
    assert [(p["id"], p["kind"], p["severity"]) for p in report["problems"]] == [("t0", "mismatch", "warning")]
    assert [problem.id for problem in melmill.open(path).problems] == ["t0"]


def test_batches_get_durations_in_which_letters_take_frames_and_added_tokens_none(aligned):
    store = melmill.open(aligned[0])
    symbols = np.array(store.vocabulary.symbols)

    (batch,) = melmill.Loader(store, fields=["tokens", "durations"], batch_size=50)

    assert np.array_equal(batch["durations"].sum(1), batch["frame_lengths"])
    assert not batch["durations"][np.char.startswith(symbols, "<")[batch["tokens"]]].any()
    assert batch["durations"][np.char.isalpha(symbols)[batch["tokens"]]].all()


def test_a_model_aligns_a_small_store_and_praat_reads_its_textgrids(aligned, tones, prepare, tmp_path):
    row, truth = tones[0][3], tones[1]["t3"]
    words = row.text.rstrip(".").split()
    small = prepare([replace(row, id="../up/ü", text=f'"{row.text}')])

    refused = align(small.path)
    done = align(small.path, "--model", aligned[0], "--textgrids", tmp_path / "grids")

    assert (refused.exit_code, done.exit_code) == (1, 0)
    assert "too little audio" in refused.stderr
    (path,) = tmp_path.rglob("*.TextGrid")
    assert path.parent.name == "grids"
    assert [label for _, _, label in tier(path, 1) if label] == words
    assert tier(path, 2)[0][2] == '"'
    letters = [interval for interval in tier(path, 2) if interval[2].isalpha()]
    assert [label for _, _, label in letters] == list("".join(words))
    np.testing.assert_allclose([interval[:2] for interval in letters], truth, atol=0.08)


def test_other_textgrids_are_not_written_over_unless_asked(aligned, tones, prepare, tmp_path):
    arguments = (prepare(tones[0][3:5]).path, "--model", aligned[0], "--textgrids", tmp_path)
    (tmp_path / "t3.TextGrid").write_text("mine")

    assert align(*arguments).exit_code == 1
    assert (tmp_path / "t3.TextGrid").read_text() == "mine"
    assert align(*arguments, "--overwrite").exit_code == align(*arguments).exit_code == 0


def test_a_wrong_transcript_is_found_even_where_it_is_most_of_the_audio(aligned, tones, prepare, tmp_path):
    rows = tones[0]
    audio = np.concatenate([soundfile.read(row.file)[0] for row in rows[7:15:2]])
    soundfile.write(tmp_path / "long.wav", audio, 16000)
    small = prepare([rows[3], rows[5], replace(rows[7], audio=tmp_path / "long.wav")])

    report = json.loads(align(small.path, "--model", aligned[0], "--json").stdout)

    assert [problem["id"] for problem in report["problems"]] == ["t7"]


def test_a_model_that_does_not_suit_is_refused(aligned, tones, russian, prepare):
    small = prepare(tones[0][:2], frontend="phones")

    assert "holds no aligner" in align(aligned[0], "--model", small.path).stderr
    assert "same front end" in align(small.path, "--model", aligned[0]).stderr
    assert "does not suit" in align(prepare(russian[:3]).path, "--model", aligned[0]).stderr


def test_a_folder_that_cannot_hold_textgrids_is_named_as_the_cause(aligned, tones, prepare, tmp_path):
    (tmp_path / "file").touch()
    done = align(prepare(tones[0][3:5]).path, "--model", aligned[0], "--textgrids", tmp_path / "file/grids")

    assert done.exit_code == 1 and "TextGrids cannot be written" in done.output
