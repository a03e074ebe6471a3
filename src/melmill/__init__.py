"""From a recorded corpus to checked, padded training batches for speech and singing synthesis."""

import importlib
from typing import TYPE_CHECKING, Any

from melmill.errors import MelmillError, Problem
from melmill.recipe import Recipe, load_recipe
from melmill.utterance import Utterance

if TYPE_CHECKING:
    from melmill.audio.spectrogram import mel
    from melmill.audio.tracker import pitch
    from melmill.build.job import prepare
    from melmill.loading.loader import Loader
    from melmill.loading.planner import plan
    from melmill.store.view import Store, open
    from melmill.text.tokenizer import Tokenizer

__version__ = "0.1.0"
__all__ = [
    "Loader",
    "MelmillError",
    "Problem",
    "Recipe",
    "Store",
    "Tokenizer",
    "Utterance",
    "load_recipe",
    "mel",
    "open",
    "pitch",
    "plan",
    "prepare",
]

# These need numba or pyarrow, which take a while to import.
_LAZY = {
    "Loader": "loading.loader",
    "Store": "store.view",
    "Tokenizer": "text.tokenizer",
    "mel": "audio.spectrogram",
    "open": "store.view",
    "pitch": "audio.tracker",
    "plan": "loading.planner",
    "prepare": "build.job",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'melmill' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"melmill.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
