"""Timed labels: Praat TextGrids, HTK and HTS label files, and Festvox's."""

import json
import math
import re
from pathlib import Path

from melmill.errors import Kind, UnusableError

Label = tuple[float, float, str]  # Start and end in seconds, and the label.

MAX_BYTES = 1 << 24
HTK_UNITS = 10_000_000  # In a second.

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_TIMED = re.compile(rf"({_NUMBER})\s++({_NUMBER})(?:\s++(\S.*))?$")
_CONTEXT = re.compile(r"(?:[^-^]*+\^)?[^-+]++-([^-+]++)\+(?:[^-+=]++$|[^-+=]*+=)")
_STATE = re.compile(r"\[(\d{1,2})\]$")
# Praat reads only strings, flags and free-standing numbers; comments, names and [1] are for people.
_PRAAT_VALUE = re.compile(rf'![^\n]*+|("(?:[^"]++|"")*+"|<exists>|(?<![^\s=]){_NUMBER}(?![^\s!]))')
_PHONE_TIERS = ("phones", "phone", "phonemes", "phoneme", "segments", "mau")


def read_labels(path: str | Path, *, tier: str | None = None) -> list[Label]:
    """Return a file's labels in order, with "" for an empty one. Its content tells its format.

    Of a TextGrid's tiers, `tier` is read, or else the one for phones, or else the only one.
    """
    try:
        text = _text(Path(path))
        labels = _textgrid(text, tier) if "ooTextFile" in text[:100] else _lines(text)
        _check_order(labels)
    except OSError as error:
        raise UnusableError(Kind.BAD_ALIGNMENT, f"{path} cannot be read: {error.strerror}. Check the file.") from None
    except ValueError as error:
        raise UnusableError(Kind.BAD_ALIGNMENT, f"{path}: {error}") from None
    return labels


def is_timed(line: str) -> bool:
    """Say whether a file's first line opens timed labels, not a transcript."""
    line = line.strip()
    timed = _TIMED.match(line)
    if timed and not (timed[3] and " " in timed[3]):
        return "." in timed[1] + timed[2] or float(timed[2]) >= HTK_UNITS / 1000
    return line in ("#", "#!MLF!#") or line.startswith(("separator ;", "nfields ")) or "ooTextFile" in line


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"It is over {MAX_BYTES >> 20} MB, too large for one utterance's labels.")
    if data.startswith(b"ooBinaryFile"):
        raise ValueError("It is a binary Praat file. Save it as a text file.")
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, as Praat writes.
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line} is neither UTF-8 nor UTF-16. Save the file as UTF-8.") from None


def _textgrid(text: str, wanted: str | None) -> list[Label]:
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    # praatio needs one value a line, and in the long form it drops minus signs and refuses exponents.
    values = [value for value in _PRAAT_VALUE.findall(text) if value]
    short = "\n".join(['File type = "ooTextFile short"', '"TextGrid"', "", *values[2:], ""])
    try:
        tiers = parseTextgridStr(short, includeEmptyIntervals=True)["tiers"]
        position = 6  # praatio ignores the counts, and so would not notice a file that is cut short.
        for tier in tiers:
            position += 5 + int(values[position + 4]) * (3 if tier["class"] == "IntervalTier" else 2)
        if position != len(values) or int(values[5]) != len(tiers):
            raise ValueError
        intervals = [tier for tier in tiers if tier["class"] == "IntervalTier"]
        found = [[(float(start), float(end), label) for start, end, label in tier["entries"]] for tier in intervals]
    except (PraatioException, ValueError, IndexError):
        raise ValueError("The TextGrid is damaged or cut short. Write it again.") from None
    names = [tier["name"] for tier in intervals]
    kinds = (wanted.casefold(),) if wanted else _PHONE_TIERS
    matches = [i for i, name in enumerate(names) if name.casefold() in kinds]
    matches = matches or [i for i, name in enumerate(names) if name.casefold().rpartition(" - ")[2] in kinds]
    if len(matches) == 1 or (wanted is None and len(names) == 1):
        return found[matches[0] if matches else 0]
    raise ValueError(f"Its interval tiers are {names}. Name the one that holds the phones with durations.tier.")


def _lines(text: str) -> list[Label]:
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    texts = [line for _, line in lines]
    festvox = "#" in texts
    if festvox:
        lines = lines[texts.index("#") + 1 :]
    elif texts[:1] == ["#!MLF!#"]:
        if texts.count(".") > 1:
            raise ValueError("It is a master label file of several utterances. Give each its own file.")
        lines = [(number, line) for number, line in lines[2:] if line != "."]
    rows = []
    for number, line in lines:
        if not (match := _TIMED.match(line)):
            form = "end, a number and a label" if festvox else "start, end and a label"
            raise ValueError(f"Line {number} does not hold {form}. Give labels with times.")
        rows.append(match.groups(""))
    if festvox:
        ends = [float(end) for end, _, _ in rows]
        names = [label.split()[0] if label else "" for _, _, label in rows]
        return list(zip([0.0, *ends], ends, names, strict=False))
    return _htk(rows)


def _htk(rows: list[tuple[str, ...]]) -> list[Label]:
    # Look-alikes count in seconds. No utterance lasts under a millisecond, nor over 10,000 seconds.
    unit = HTK_UNITS if rows and float(rows[-1][1]) >= HTK_UNITS / 1000 else 1
    labels: list[Label] = []
    last_state = math.inf
    for start, end, rest in rows:
        label = rest.split()[0] if rest else ""  # A score and a word may follow.
        state = _STATE.search(label)
        if state and int(state[1]) > last_state:
            labels[-1] = (labels[-1][0], float(end) / unit, labels[-1][2])
        else:
            label = label[: state.start()] if state else label
            context = _CONTEXT.match(label)
            labels.append((float(start) / unit, float(end) / unit, context[1] if context else label))
        last_state = int(state[1]) if state else math.inf
    return labels


def _check_order(labels: list[Label]) -> None:
    if not labels:
        raise ValueError("It holds no labels. Label the utterance again.")
    last = 0.0
    for start, end, label in labels:
        if not last - 1e-3 <= start <= end < math.inf:
            raise ValueError(f"The label {label[:40]!r}, from {start:g} to {end:g} s, is out of order. Fix its times.")
        last = end
