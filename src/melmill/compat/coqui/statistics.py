"""Coqui's statistics files: a pickled dict inside a .npy file.

The pickle calls nothing, not even numpy. Its arrays arrive as inert stand-ins, and are rebuilt here from their bytes.
"""

import io
import os
import pickle
import pickletools
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from melmill.errors import DataError

MAX_BYTES = 4 << 20
MAX_DEPTH = 8
_MAX_VALUES = 1 << 18
_MAX_TUPLES = 256  # Hashing tuples that are nested deeply would overflow the stack.


def read_statistics(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the dict in the file, if it holds only numeric arrays and plain values."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
        file = io.BytesIO(Path(path).read_bytes())
        newer = np.lib.format.read_magic(file) > (1, 0)
        (np.lib.format.read_array_header_2_0 if newer else np.lib.format.read_array_header_1_0)(file)
        _check_size(data := file.read())
        statistics = _Rebuilder().rebuild(_Unpickler(io.BytesIO(data)).load(), MAX_DEPTH)
        if not isinstance(statistics, dict):
            raise ValueError("it holds no dict")
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise DataError(
            f"{path} cannot be read as statistics: {error}. Check the path, or compute them again."
        ) from None
    return statistics


def _check_size(data: bytes) -> None:
    tuples = 0
    for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
        tuples += opcode.name.startswith("TUPLE")
        if count > _MAX_VALUES or tuples > _MAX_TUPLES or (opcode.name.endswith("PUT") and int(argument or 0) > count):
            raise ValueError("it holds far more than statistics do")


class _StandIn:
    """Keeps what numpy's function would have been called with."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments, self.state = arguments, ()

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(_StandIn):
    pass


class _Scalar(_StandIn):
    pass


class _Bytes(_StandIn):
    """How the pickle protocols before 3 write bytes."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        admitted = {
            "numpy.core.multiarray._reconstruct": _Array,
            "numpy.core.multiarray.scalar": _Scalar,
            "numpy.ndarray": _StandIn,
            "numpy.dtype": _StandIn,
            "_codecs.encode": _Bytes,
            "collections.OrderedDict": OrderedDict,
        }
        if (known := admitted.get(f"{module}.{name}".replace("._core.", ".core."))) is None:
            raise ValueError(f"it asks for {f'{module}.{name}'[:80]!r}, but only arrays and plain values are admitted")
        # A new class each time: a pickle can set attributes on what it is given.
        return type(known.__name__, (known,), {})


class _Rebuilder:
    def __init__(self) -> None:
        self._left = _MAX_VALUES

    def rebuild(self, value: Any, depth: int) -> Any:
        self._left -= 1
        if not depth or self._left < 0:
            raise ValueError("its values are nested too deeply")
        match value:
            case None | bool() | int() | float() | str() | bytes():
                return value
            case dict():
                return {self.rebuild(key, 1): self.rebuild(entry, depth - 1) for key, entry in dict.items(value)}
            case list() | tuple():
                return [self.rebuild(entry, depth - 1) for entry in value]
            case _Bytes(arguments=(str(text), _)):
                return text.encode("latin1")
            case _Scalar(arguments=(dtype, data)):
                return np.frombuffer(self.rebuild(data, 1), _number_type(dtype))[0]
            case _Array(state=(_, (), _, _, [only])):  # numpy saves a dict as an array with no axes.
                return self.rebuild(only, depth - 1)
            case _Array(state=(_, shape, dtype, fortran, data)):
                numbers = _number_type(dtype)
                return np.frombuffer(self.rebuild(data, 1), numbers).reshape(shape, order="F" if fortran else "C")
        raise ValueError("it holds something other than arrays and plain values")


def _number_type(dtype: Any) -> np.dtype[Any]:
    match dtype:
        case _StandIn(arguments=(str(code), *_), state=(_, str(order), *_)):
            if re.fullmatch(r"[<>=|][biuf][1248]", order + code):
                return np.dtype(order + code)
    raise ValueError("it holds an array of something other than numbers")
