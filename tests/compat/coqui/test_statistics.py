import pickle
from collections import OrderedDict
from contextlib import suppress

import numpy as np
import pytest

from melmill.compat.coqui.statistics import read_statistics
from melmill.errors import DataError

VALUES = {
    "big_endian": np.arange(3, dtype=">f4"),
    "columns": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "mean": np.float64(2.5),
    "audio_config": OrderedDict(a=None, b=True, c="text", d=[1, 2.0]),
}


def save(path, value, protocol=4):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
        pickle.dump(np.array(value, object), file, protocol)
    return path


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_arrays_and_plain_values_are_read(protocol, tmp_path):
    np.testing.assert_equal(read_statistics(save(tmp_path / "s.npy", VALUES, protocol)), VALUES)


def test_a_file_from_numpy_1_is_read(tmp_path):
    path = save(tmp_path / "s.npy", VALUES, 3)
    path.write_bytes(path.read_bytes().replace(b"numpy._core", b"numpy.core"))

    np.testing.assert_equal(read_statistics(path), VALUES)


def test_nothing_in_the_file_is_called(tmp_path):
    class Call:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with pytest.raises(DataError, match="only arrays and plain values"):
        read_statistics(save(tmp_path / "s.npy", {"mean": Call()}))
    assert not (tmp_path / "made").exists()


def test_an_array_of_objects_and_a_loop_are_refused(tmp_path):
    loop = []
    loop.append(loop)
    for value in (np.array([1, "a"], object), loop):
        with pytest.raises(DataError, match=r"s\.npy"):
            read_statistics(save(tmp_path / "s.npy", {"mean": value}))


def test_a_damaged_file_raises_nothing_but_our_error(tmp_path):
    whole, rng = save(tmp_path / "s.npy", VALUES).read_bytes(), np.random.default_rng(0)
    for place in rng.integers(128, len(whole), 500):
        (tmp_path / "s.npy").write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        with suppress(DataError):
            assert isinstance(read_statistics(tmp_path / "s.npy"), dict)
