import numpy as np
import pytest
from msgspec.structs import replace

import melmill
from melmill import corpora
from melmill.export import export


@pytest.fixture(scope="module")
def store(festvox, tmp_path_factory):
    ids = ["plain", "../../escape", "/etc/a b"]
    who = {"speaker": "nsh", "language": "ru", "labels": {"gender": "m", "age": "30"}}
    rows = [replace(row, id=id, **who) for id, row in zip(ids, corpora.read(festvox), strict=False)]
    recipe = melmill.load_recipe("hifigan", {"text.frontend": "phones"})
    return melmill.prepare(rows, tmp_path_factory.mktemp("store") / "store", recipe)


def test_real_lhotse_validates_and_loads_the_export(store, tmp_path):
    import lhotse

    assert export(store, tmp_path / "a/out", "lhotse") == []
    cuts, recordings, supervisions = (
        lhotse.load_manifest(tmp_path / f"a/out/{name}.jsonl.gz") for name in ("cuts", "recordings", "supervisions")
    )
    lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    lhotse.validate(cuts, read_data=True)

    assert all(path.is_relative_to(tmp_path / "a/out") for path in tmp_path.rglob("*.wav"))
    for cut, item in zip(cuts, store, strict=True):
        [said] = cut.supervisions
        assert np.array_equal(cut.load_audio()[0], item.audio)
        assert (said.id, said.text, said.speaker, said.gender, said.age) == (item.id, item.text, "nsh", "m", "30")
        assert [phone.symbol for phone in said.alignment["phone"]] == item.symbols
    assert cuts[0].supervisions[0].alignment["phone"][1][:3] == ("k", pytest.approx(0.342), pytest.approx(0.05))


def test_the_export_prepares_to_the_same_store(store, tmp_path):
    export(store, tmp_path / "out", "lhotse")
    again = melmill.prepare(tmp_path / "out", tmp_path / "again", store.recipe)

    for one, other in zip(store, again, strict=True):
        assert (one.id, one.text, one.language, one.labels) == (other.id, other.text, other.language, other.labels)
        assert np.array_equal(one.samples, other.samples) and np.array_equal(one.durations, other.durations)
