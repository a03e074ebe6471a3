"""melmill's recipes beside the mel functions in other toolkits' own packages.

Their dependencies clash, and their mel code needs few of them, so unpack them apart:

    pip install --no-deps --target peers bigvgan vocos f5-tts styletts2 espnet coqui-tts torchaudio \\
        coqpit-config coqui-tts-trainer humanfriendly typeguard torch-complex
    rm peers/torchaudio/lib/*.so  # Built for one version of torch, and not needed here.
    PYTHONPATH=peers python -m benchmarks.toolkits FOLDER_OF_WAVS
"""

import argparse
import importlib
import importlib.util
import sys
import warnings
from importlib.metadata import version
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import soundfile
import soxr
import torch

import melmill
from melmill.audio.inversion import expand

# Imported beside the mel code, and never used by it.
UNUSED = [
    "f5_tts.model.utils",
    "encodec",
    "x_transformers",
    "x_transformers.x_transformers",
    "flash_attn",
    "flash_attn.bert_padding",
]


def module(name):
    """Import one module without running the `__init__` files above it, which load whole models."""
    parts = name.split(".")
    for depth in range(1, len(parts)):
        if (package := ".".join(parts[:depth])) not in sys.modules:
            sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    return importlib.import_module(name)


def bigvgan(fft, bands, rate, hop, fmax=None):
    return lambda x: module("bigvgan.meldataset").mel_spectrogram(x, fft, bands, rate, hop, fft, 0, fmax)[0].T


def espnet(**settings):
    return lambda x: module("espnet2.tts.feats_extract.log_mel_fbank").LogMelFbank(**settings)(x)[0][0]


def styletts2(x):
    mel = module("styletts2.meldataset").preprocess(x[0].numpy())[0].T
    return mel[: len(mel) // 2 * 2]  # As its dataset does next.


def coqui(x):
    config = module("TTS.config.shared_configs").BaseAudioConfig()
    return module("TTS.utils.audio.processor").AudioProcessor(config).melspectrogram(x[0].numpy()).T


def coqui_vits(x):
    return module("TTS.utils.audio.torch_transforms").wav_to_mel(x[None], 1024, 80, 22050, 256, 1024, 0, None)[0].T


PEERS = [
    ("hifigan", "bigvgan", bigvgan(1024, 80, 22050, 256, 8000)),
    ("matcha", "bigvgan", bigvgan(1024, 80, 22050, 256, 8000)),
    ("bigvgan-22k", "bigvgan", bigvgan(1024, 80, 22050, 256)),
    ("bigvgan-24k", "bigvgan", bigvgan(1024, 100, 24000, 256)),
    ("bigvgan-24k", "f5-tts", lambda x: module("f5_tts.model.modules").get_bigvgan_mel_spectrogram(x)[0].T),
    ("bigvgan-44k-256", "bigvgan", bigvgan(1024, 128, 44100, 256)),
    ("bigvgan-44k", "bigvgan", bigvgan(2048, 128, 44100, 512)),
    ("vocos", "vocos", lambda x: module("vocos.feature_extractors").MelSpectrogramFeatures()(x)[0].T),
    ("f5tts", "f5-tts", lambda x: module("f5_tts.model.modules").get_vocos_mel_spectrogram(x)[0].T),
    ("styletts2", "styletts2", styletts2),
    ("espnet", "espnet", espnet(fs=22050)),
    ("coqui", "coqui-tts", coqui),
    ("vits", "coqui-tts", coqui_vits),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.rglob("*.wav"))[:8]
    warnings.simplefilter("ignore")
    sys.modules.update({name: MagicMock() for name in UNUSED})
    print("The tolerance is, before the logarithm, 1e-4 of a value plus 1e-6 of its frame's largest.")
    for name, package, peer in PEERS:
        recipe, gaps, shares = melmill.load_recipe(name), [], []
        for path in paths:
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
            audio = soxr.resample(samples[:, 0], rate, recipe.audio.sample_rate)
            ours, theirs = melmill.mel(audio, recipe), np.asarray(peer(torch.from_numpy(audio)[None]))
            gaps.append(np.abs(ours - theirs).ravel())
            ours, theirs = (expand(mel.astype(np.float64), recipe.mel) for mel in (ours, theirs))
            shares.append((np.abs(ours - theirs) / (1e-4 * theirs + 1e-6 * theirs.max(axis=1, keepdims=True))).max())
        gap = np.concatenate(gaps)
        print(
            f"{name:16} {package + ' ' + version(package):18} difference: median {np.median(gap):.0e}, "
            f"largest {gap.max():.0e}; {max(shares):.2f} of the tolerance"
        )


if __name__ == "__main__":
    main()
