"""How far `melmill.pitch` agrees with Praat, on every WAV file under some folders.

python -m benchmarks.pitch FOLDER...

Both use 65 to 1,100 Hz and steps of 10 ms. Praat places its frames itself, so each is compared with our nearest.
"""

import sys
from pathlib import Path

import numpy as np
import parselmouth
import soundfile

import melmill


def agreement(paths):
    """Return the share of frames whose voicing agrees, and of the jointly voiced ones that are off by over 20%."""
    ours, theirs = [], []
    for path in paths:
        audio, rate = soundfile.read(path)
        hop = rate // 100
        recipe = melmill.load_recipe("hifigan", {"audio.sample_rate": rate, "mel.hop_length": hop, "mel.fmax": None})
        praat = parselmouth.Sound(audio, rate).to_pitch_ac(hop / rate, 65, pitch_ceiling=1100)
        ours.append(melmill.pitch(audio, recipe)[np.rint(praat.xs() * rate / hop - 0.5).astype(int)])
        theirs.append(praat.selected_array["frequency"])
    ours, theirs = np.concatenate(ours), np.concatenate(theirs)
    both = (ours > 0) & (theirs > 0)
    return np.mean((ours > 0) == (theirs > 0)), np.mean(np.abs(ours[both] / theirs[both] - 1) > 0.2)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        paths = sorted(Path(folder).rglob("*.wav"))
        voicing, gross = agreement(paths)
        print(f"{folder}, {len(paths)} files: voicing agrees on {voicing:.1%}; {gross:.2%} are off by over 20%")
