"""IPA from espeak-ng, one symbol for each code point, with stress and punctuation."""

import functools
import logging
import re
import threading
from typing import Any

from melmill.errors import Kind, MissingExtraError, UnusableError, UsageError, require
from melmill.text.spelling import Spelling, by_character
from melmill.text.vocabulary import describe

_PUNCTUATION = ';:,.!?¡¿—…"«»“”„(){}[]，。！？、；：「」『』（）؟،؛।॥'
_USUAL_VOICES = {"en": "en-us", "en-uk": "en-gb", "fr": "fr-fr", "zh": "cmn", "zh-hk": "yue", "no": "nb"}
_HAN = re.compile("[\u3400-\u9fff\U00020000-\U000323af]")
_READ_HAN = ("cmn", "yue", "hak")  # Other voices say "Chinese letter" for each such character.
_QUIET = logging.Logger("phonemizer", logging.CRITICAL)  # It warns whenever espeak-ng joins two words.
_LOCK = threading.Lock()  # espeak-ng keeps its state in globals.


class Espeak:
    """Spells each text in its own language, or else in the default one."""

    def __init__(self, default: str) -> None:
        with _LOCK:
            voice = _voice(default, "")
        if voice is None:
            raise UsageError(f"espeak-ng has no language {default!r}. Set text.language to one of: {_listing()}.")
        self._default = voice

    def __call__(self, text: str, language: str = "") -> Spelling:
        voice = _voice(language, self._default) if language else self._default
        if voice is None:
            raise UnusableError(
                Kind.BAD_LINE,
                f"espeak-ng has no language {language!r}. Give this utterance a code such as en-us, de or pt-br.",
            )
        if not voice.startswith(_READ_HAN) and (han := _HAN.search(text)):
            raise UnusableError(
                Kind.UNKNOWN_SYMBOL,
                f"espeak-ng's {voice} cannot read characters such as {describe(han[0])}. "
                "Write Japanese in kana, and give Chinese the language zh.",
            )
        line = " ".join(text.replace("\0", " ").split())  # A NUL would end the text.
        with _LOCK:
            spoken = _backend(voice).phonemize([line], strip=True)
        return by_character(" ".join(" ".join(spoken).split()))


def _voice(language: str, default: str) -> str | None:
    """Return the voice for a code such as de, en_US or zh-CN. A bare code takes the default's accent, if it can."""
    code = language.strip().lower().replace("_", "-")
    bare = code.partition("-")[0]
    if code == default.partition("-")[0]:
        return default
    choices = (code, _USUAL_VOICES.get(code), bare, _USUAL_VOICES.get(bare))
    return next((choice for choice in choices if choice in _languages()), None)


def _listing() -> str:
    return ", ".join(sorted(_languages()))


@functools.cache
def _library() -> Any:
    loader = require("espeakng_loader", extra="phonemes")
    backends = require("phonemizer.backend", extra="phonemes")
    wrapper = require("phonemizer.backend.espeak.wrapper", extra="phonemes").EspeakWrapper
    wrapper.set_library(loader.get_library_path())
    wrapper.set_data_path(loader.get_data_path())
    return backends.EspeakBackend


@functools.cache
def _languages() -> frozenset[str]:
    try:
        return frozenset(_library().supported_languages())
    except (RuntimeError, OSError) as error:
        raise MissingExtraError(f"espeak-ng cannot be loaded ({error}). Reinstall melmill[phonemes].") from error


@functools.cache
def _backend(voice: str) -> Any:
    return _library()(
        voice,
        punctuation_marks=_PUNCTUATION,
        preserve_punctuation=True,
        with_stress=True,
        language_switch="remove-flags",
        logger=_QUIET,
    )
