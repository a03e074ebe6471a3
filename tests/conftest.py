"""Real data that tests read in place. Where it is absent a test skips, except in CI."""

import os
from pathlib import Path

import pytest
import soundfile
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
DATA = Path(os.environ.get("MELMILL_DATA", ROOT / "data"))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def present(path):
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is absent")
    return path


@pytest.fixture(scope="session")
def ljspeech():
    """The first 8 clips of LJ Speech."""
    return present(SHARED / "corpora/ljspeech")


@pytest.fixture(scope="session")
def clips(ljspeech):
    """Their samples, as float32, by id."""
    return {path.stem: soundfile.read(path, dtype="float32")[0] for path in sorted(ljspeech.glob("wavs/*.wav"))}


@pytest.fixture(scope="session")
def reference():
    """What the toolkits that melmill replaces gave for known inputs."""
    return present(SHARED / "reference")


@pytest.fixture(scope="session")
def festvox():
    """620 Russian utterances with phone labels; `make data` fetches them."""
    return present(DATA / "festvox-ru/usr/share/festival/voices/russian/msu_ru_nsh_clunits")


@pytest.fixture(scope="session")
def asterisk():
    """English studio prompts at 8 kHz; `make data` fetches them."""
    return present(DATA / "asterisk-core-sounds-en-wav/usr/share/asterisk/sounds/en_US_f_Allison")


@pytest.fixture(scope="session")
def pocketsphinx():
    """A few English clips by other speakers; `make data` fetches them."""
    return present(DATA / "pocketsphinx-testdata/usr/share/pocketsphinx/test/data")
