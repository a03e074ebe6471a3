import pytest

import melmill


@pytest.fixture(scope="session")
def store(ljspeech, tmp_path_factory):
    return melmill.prepare(ljspeech, tmp_path_factory.mktemp("torch") / "lj.mill")
