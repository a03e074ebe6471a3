"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from melmill.errors import MelmillError


class WriteError(MelmillError, OSError):
    """A file that could not be written. Whatever had its name before is intact."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` once the block ends well. No folder is made."""
    draft = Path(path).parent / f".{uuid.uuid4().hex}.part"
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise WriteError(
            f"{path} cannot be written: {error.strerror or error}. "
            "Check that its folder exists, is writable and has room."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
