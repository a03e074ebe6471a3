"""A text file as numbered lines."""

import gzip
import re
import zlib
from collections.abc import Generator
from pathlib import Path

from melmill.errors import DataError, Kind, Problem, UsageError

MAX_LINE = 1 << 23  # Characters.

_UNDECODED = re.compile("[\ud800-\udfff]")
_WIDE = re.compile("(?:\0[^\0]){3}")


def check_encoding(encoding: str | None) -> None:
    """Refuse a name that is no text encoding."""
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise UsageError(f"{encoding!r} is not a text encoding. Try cp1252, utf-16, gbk or shift_jis.") from None


def read_lines(path: Path, encoding: str | None = None) -> Generator[tuple[int, str] | Problem, None, None]:
    """Yield each line that is not blank with its number, or a Problem if it is not in the encoding.

    A file whose name ends in .gz is unpacked.
    """
    wrong = f"is not {encoding or 'UTF-8'} text. Save the file as UTF-8, or name its encoding with --encoding"
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    number = 0
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", errors="surrogateescape") as file:
            while line := file.readline(MAX_LINE + 1):
                number += 1
                if len(line) > MAX_LINE:
                    raise DataError(f"{path}:{number}: The line is over {MAX_LINE:,} characters. Is this a text file?")
                if number == 1 and _WIDE.search(line):
                    raise UnicodeError
                if not line.isascii() and _UNDECODED.search(line):
                    yield bad_line(path, number, f"This line {wrong}, such as --encoding cp1252.")
                elif (line := line.lstrip("\ufeff").rstrip("\n")).strip(" \t\xa0\u3000\x1a"):
                    yield number, line  # Files that were joined have byte-order marks past the first line too.
    except UnicodeError:
        raise DataError(f"{path}:{max(number, 1)}: This file {wrong}, such as --encoding utf-16.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read: {cause}. Check the file and its permissions.") from None


def bad_line(path: Path, line: int | None, message: str, id: str | None = None) -> Problem:
    """Return the Problem of a line that cannot be understood."""
    return Problem(id=id, kind=Kind.BAD_LINE, path=str(path), line=line, message=message)
