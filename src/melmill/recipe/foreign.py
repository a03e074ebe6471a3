"""Another toolkit's config.json as a recipe: Coqui's, or HiFi-GAN's."""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any

from melmill.errors import UsageError
from melmill.recipe.coqui import CoquiAudio, frame_settings, level_settings, read_audio

MAX_BYTES = 16 << 20

log = logging.getLogger("melmill")

Settings = dict[str, Any]
Unmet = dict[str, str]  # A setting that no recipe can honour, and what happens instead.

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//.*')
_HIFIGAN = {
    "sampling_rate": "audio.sample_rate",
    "n_fft": "mel.n_fft",
    "hop_size": "mel.hop_length",
    "win_size": "mel.win_length",
    "num_mels": "mel.n_mels",
    "fmin": "mel.fmin",
    "fmax": "mel.fmax",
}


def read_json(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return a config file's keys. Coqui's older files have // comments, and its newer ones Infinity."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
        config = json.loads(_STRING_OR_COMMENT.sub(r"\1", Path(path).read_text("utf-8-sig")))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read as UTF-8 JSON: {error}. Is it the right file?") from None
    if not isinstance(config, dict):
        raise UsageError(f"{path} holds no keys, but a {type(config).__name__}. Is it the right file?")
    return config


def foreign_settings(path: Path) -> Settings:
    """Return a config's audio settings under a recipe's keys, and log a warning for each that has no equal."""
    config = read_json(path)
    try:
        settings, unmet = _hifigan(config) if _HIFIGAN.keys() & config.keys() - {"num_mels"} else _coqui(config)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    for key, instead in unmet.items():
        log.warning("%s: %s cannot be honoured: %s.", path, key, instead)
    return settings


def _hifigan(config: Settings) -> tuple[Settings, Unmet]:
    if missing := [key for key in _HIFIGAN if key not in config]:
        raise UsageError(f"It looks like HiFi-GAN's config, but lacks {', '.join(missing)}. Add what is missing.")
    unmet = {}
    if config.get("fmax_for_loss", config["fmax"]) != config["fmax"]:
        unmet["fmax_for_loss"] = "a recipe has one mel, the generator's input; compute the loss's from the audio"
    return {ours: config[theirs] for theirs, ours in _HIFIGAN.items()}, unmet


def _coqui(config: Settings) -> tuple[Settings, Unmet]:
    keys = config.get("audio", config if "sample_rate" in config and "num_mels" in config else None)
    if not isinstance(keys, dict) or not keys.keys() & set(CoquiAudio.__struct_fields__):
        raise UsageError("It is neither Coqui's config, with keys under `audio`, nor HiFi-GAN's, with sampling_rate.")
    keys = dict(keys)
    bins = keys.pop("num_freq", None)
    if oldest := isinstance(bins, int) and "fft_size" not in keys:  # Mozilla TTS, until mid-2020.
        keys |= {"fft_size": 2 * (bins - 1), "stft_pad_mode": "constant"}
    audio = read_audio(keys, window_first=not oldest)
    mel = frame_settings(audio)
    unmet = {ascii(key)[:60]: "it is no key of Coqui's" for key in keys if key not in CoquiAudio.__struct_fields__}
    if config.get("model") == "vits" and "signal_norm" not in keys:  # VITS has a transform of its own.
        return _dotted(audio={"sample_rate": audio.sample_rate}, mel=mel | {"padding": "same", "epsilon": 1e-6}), unmet
    scaled = bool(audio.stats_path and (audio.signal_norm or oldest))
    mel |= level_settings(audio, log=bool(audio.do_amp_to_db_mel), ranged=bool(audio.signal_norm) and not scaled)
    mel |= {"floor": 1e-5 if oldest else 1e-8, "normalize": "corpus" if scaled else None}
    if scaled:
        unmet["stats_path"] = "the mel is standardised by the store's own statistics, and linear not at all"
    if audio.stft_pad_mode != mel["pad_mode"]:
        unmet["stft_pad_mode"] = "only reflect and constant exist, so the ends are reflected"
    if bool(audio.do_amp_to_db_linear) != bool(audio.do_amp_to_db_mel):
        mel["compress_linear"] = False
        if audio.do_amp_to_db_linear or audio.signal_norm:
            unmet["do_amp_to_db_linear"] = "it differs from do_amp_to_db_mel, so linear is the plain magnitude"
    pitch: Settings = {"enabled": bool(config.get("compute_f0"))}
    if audio.pitch_fmax:
        pitch["fmax"] = audio.pitch_fmax
    if (audio.pitch_fmin or 0) >= 20:
        pitch["fmin"] = audio.pitch_fmin
    elif pitch["enabled"]:
        unmet["pitch_fmin"] = "the tracker goes no lower than 20 Hz, so pitch.fmin keeps its default"
    return _dotted(audio=_conditioning(audio, peak=0.9 if oldest else 0.95), mel=mel, pitch=pitch), unmet


def _conditioning(audio: CoquiAudio, peak: float) -> Settings:
    settings: Settings = {"sample_rate": audio.sample_rate}
    if audio.do_trim_silence:
        frames = {"trim_frame_length": audio.win_length or audio.fft_size, "trim_hop_length": audio.hop_length}
        settings |= {"trim_db": audio.trim_db, "trim_edges": 0.01, **frames}
    if audio.do_rms_norm:  # It comes last, and so undoes the peak's gain.
        if audio.db_level is None:
            raise UsageError("do_rms_norm needs a db_level. Set it, from -99 to 0.")
        settings["rms_db"] = audio.db_level
    elif audio.do_sound_norm:
        settings["peak"] = peak
    return settings


def _dotted(**sections: Settings) -> Settings:
    return {f"{name}.{key}": value for name, keys in sections.items() for key, value in keys.items()}
