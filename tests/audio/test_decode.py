import os

import numpy as np
import pytest
import soundfile

from melmill import Utterance
from melmill.audio.decode import decode
from melmill.errors import UnusableError

NOISE = np.random.default_rng(0).integers(-9000, 9000, (48_000, 2)).astype(np.int16)


def kind_of(utterance, max_seconds=60):
    with pytest.raises(UnusableError) as error:
        decode(utterance, max_seconds=max_seconds)
    return error.value.kind


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "FLAC", "OGG", "MP3"])
@pytest.mark.parametrize("kept", [0.5, 0.99])
def test_a_file_that_was_cut_short_is_refused(tmp_path, format, kept):
    path = tmp_path / "clip"
    soundfile.write(path, NOISE, 16000, format=format)
    assert len(decode(Utterance("a", path), max_seconds=60).samples) == len(NOISE)

    os.truncate(path, int(kept * path.stat().st_size))

    assert kind_of(Utterance("a", path)) == "truncated-audio"


@pytest.mark.parametrize("unknown", [0xFFFFFFFF, 0x7FFFF000])
def test_a_wav_written_to_a_pipe_is_not_taken_for_a_cut_one(tmp_path, unknown):
    path = tmp_path / "clip.wav"
    soundfile.write(path, NOISE, 16000)
    data = bytearray(path.read_bytes())
    data[4:8] = data[40:44] = unknown.to_bytes(4, "little")
    path.write_bytes(data)

    np.testing.assert_array_equal(decode(Utterance("a", path), max_seconds=60).samples, NOISE)


def test_a_span_and_a_channel_are_read_alone(tmp_path):
    soundfile.write(path := tmp_path / "clip.flac", NOISE, 16000)

    recording = decode(Utterance("a", path, start=1.0, end=1.5, channel=1), max_seconds=0.6)

    np.testing.assert_array_equal(recording.samples, NOISE[16_000:24_000, 1:])
    assert kind_of(Utterance("a", path), max_seconds=0.6) == "too-long"
    assert kind_of(Utterance("a", path, start=2, end=3.5)) == "truncated-audio"
    assert kind_of(Utterance("a", path, start=2, end=1)) == "empty-audio"
    assert kind_of(Utterance("a", path, start=float("nan"))) == "bad-line"
    assert kind_of(Utterance("a", path, channel=2)) == "unreadable-audio"
