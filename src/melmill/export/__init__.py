"""Write a store out as another toolkit's files."""

import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from melmill.errors import Problem, UsageError

if TYPE_CHECKING:
    from melmill.store.view import Store

# Each target is the module of its name in this package, with a function `write(output: folder.Output) -> None`.
TARGETS = {
    "audiofolder": "a Hugging Face audio folder",
    "diffsinger": "a raw DiffSinger folder",
    "lhotse": "lhotse's manifests, with the audio",
    "ljspeech": "an LJSpeech folder",
    "nii": "the source and target records of NII's Tacotron",
    "parakeet": "the preprocessed folder of Parakeet's Deep Voice 3",
}


def export(
    store: "Store", out: str | os.PathLike[str], to: str, *, advance: Callable[[], object] = lambda: None
) -> list[Problem]:
    """Write a store, or a view of one, into a new or empty folder; `to` is one of TARGETS.

    Return what the target could not hold as it was: an error is an utterance left out. `advance` is called after each.
    """
    from melmill.export.folder import output

    if to not in TARGETS:
        raise UsageError(f"There is no export to {to!r}. Use one of: {', '.join(TARGETS)}.")
    target = importlib.import_module(f"{__name__}.{to}")
    with output(store, Path(out), advance) as job:
        target.write(job)
    return job.problems
