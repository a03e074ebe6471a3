"""Per-frame values of utterances, before normalisation: from their column where it is valid, or else computed."""

import numpy as np

from melmill.audio import copying, tracker
from melmill.audio.plain import Feature
from melmill.audio.spectrogram import transform
from melmill.fields import Array
from melmill.store.contents import Contents


def write_frames(
    contents: Contents, feature: Feature, positions: Array, firsts: Array, counts: Array, out: Array
) -> None:
    """Write `counts[i]` frames of each utterance, from frame `firsts[i]` on, at the start of `out[i]`."""
    if stored := contents.stored(feature):
        copying.copy_frames(stored.read(positions), firsts, counts, out)
    else:
        transform(contents.recipe, feature).write(contents.samples(positions), firsts, counts, out)


def whole(contents: Contents, feature: Feature, positions: Array) -> list[Array]:
    """Return all of each utterance's frames."""
    counts = contents.frames[positions]
    out = np.empty((len(positions), counts.max(), transform(contents.recipe, feature).width), np.float32)
    write_frames(contents, feature, positions, np.zeros_like(counts), counts, out)
    return [row[:count] for row, count in zip(out, counts, strict=True)]


def hertz(contents: Contents, positions: Array) -> list[Array]:
    """Return each utterance's pitch, which is 0 where it is unvoiced."""
    if stored := contents.stored("pitch"):
        return stored.read(positions)
    return [tracker.pitch(samples, contents.recipe) for samples in contents.samples(positions)]
