import numpy as np
import pytest
import soundfile

import melmill
from melmill import corpora


@pytest.fixture(scope="package")
def russian(festvox):
    """Sixteen minutes of real speech, with text and timed phones."""
    return list(corpora.read(festvox))[:100]


@pytest.fixture(scope="package")
def prepare(tmp_path_factory):
    def prepared(rows, **text):
        settings = {"audio.sample_rate": 16000, "text": text}
        return melmill.prepare(rows, tmp_path_factory.mktemp("align") / "s", melmill.load_recipe("hifigan", settings))

    return prepared


@pytest.fixture(scope="package")
def tones(tmp_path_factory):
    """A made-up language in which each letter is a chord, by two speakers: its rows, and each letter's true span."""
    folder, random = tmp_path_factory.mktemp("tones"), np.random.RandomState(0)
    chords = {letter: random.uniform(200, 5000, 3) for letter in "abcdefgh"}
    rows, truth = [], {}
    for number in range(50):
        words = ["".join(random.permutation(list(chords))[: random.randint(2, 6)]) for _ in range(6)]
        pieces, spans = [], []
        for word in words:
            pieces.append(np.zeros(random.randint(2400, 4800)))
            for letter in word:
                time, start = np.arange(random.randint(900, 2400)) / 16000, sum(map(len, pieces))
                pieces.append(np.sin(2 * np.pi * chords[letter] * time[:, None]).sum(1))
                spans.append((start / 16000, (start + len(time)) / 16000))
        audio = np.concatenate([*pieces, np.zeros(3000)])
        audio += random.normal(0, 0.01, len(audio))
        audio = 0.2 * audio if number % 2 else 0.05 * np.convolve(audio, [1, -0.8], "same")
        soundfile.write(folder / f"{number}.wav", audio, 16000)
        text = " ".join(words).capitalize() + "."
        rows.append(melmill.Utterance(f"t{number}", folder / f"{number}.wav", text, speaker="xy"[number % 2]))
        truth[f"t{number}"] = np.array(spans)
    return rows, truth
