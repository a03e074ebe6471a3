"""The reader of every corpus that is a table with one row for each utterance."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from melmill.corpora.columns import LJSPEECH, PIPER, STYLETTS2, Columns, columns, guess, is_header
from melmill.corpora.corpus import Corpus, Rows
from melmill.corpora.tree import AUDIO_FOLDERS, audio_stem
from melmill.errors import DataError, Problem
from melmill.formats.lines import bad_line
from melmill.formats.table import Table, trimmed

_SPLIT = re.compile(r"(?<![a-z])(train(?:ing)?|val(?:id(?:ation)?)?|dev|eval|test)(?![a-z])")
_GENERIC = (*AUDIO_FOLDERS, "raw", "data", "segments", "manifests", "filelists")
_DECISIONS = {
    LJSPEECH: "raw text, and the third is used. If the second is the speaker, pass --format piper.",
    PIPER: "the speaker. If it is raw text, pass --format ljspeech.",
    STYLETTS2: "the text, and the third as the speaker. If the third is the text, pass --format ljspeech or piper.",
}


def from_place(corpus: Corpus, path: Path) -> dict[str, str]:
    """Return the split that a table's name or folder implies and, among several folders, the speaker."""
    folder = path.parent.relative_to(corpus.tree.root)
    split = _SPLIT.search(path.name.lower()) or _SPLIT.search(folder.as_posix().lower())
    shared = {"split": split[1]} if split else {}
    if corpus.is_collection and (names := speaker_folders(folder)):
        shared["speaker"] = "/".join(names)
    return shared


def speaker_folders(folder: Path) -> list[str]:
    """Return the parts of a relative path that may be a speaker's name."""
    return [part for part in folder.parts if part.lower() not in _GENERIC and not _SPLIT.match(part.lower())]


@dataclass(frozen=True)
class Listing:
    """A kind of table. `names` are its columns where it has no header; with none, they are judged from the rows."""

    names: tuple[str, ...] | None = None
    separator: str = "|"
    plain: bool = False  # Whether quotes are always text.
    shared: Callable[[Corpus, Path], dict[str, str]] = from_place

    def __call__(self, corpus: Corpus, path: Path) -> Rows:
        table = Table(path, corpus.encoding, is_header=is_header, separator=self.separator, plain=self.plain)
        for note in table.notes:
            corpus.note(note)
        names = self._names(corpus, table)
        meaning, shared = columns(names), self.shared(corpus, path)
        speakers = {cells[1] for cells in table.sample if len(cells) > 2}
        for row in table:
            if isinstance(row, Problem):
                yield row
            elif len(row[1]) > len(names) and (found := len(trimmed(row[1]))) > len(names):
                message = (
                    f"This line has {found} columns, where at most {len(names)} are expected: {', '.join(names)}. "
                    "Take the separator out of the text, or give the table a header that names its columns."
                )
                yield bad_line(path, row[0], message, audio_stem(row[1][0]))
            else:
                # Among rows with a speaker, one may have only a file and its text.
                short = names == PIPER and not table.header and len(row[1]) == 2 and row[1][1] not in speakers
                used = columns(LJSPEECH) if short else meaning
                yield used.utterance(corpus, row[1], path, row[0], shared=shared)

    def _names(self, corpus: Corpus, table: Table) -> tuple[str, ...]:
        if table.header:
            return tuple(table.header)
        for first in table.sample[:1]:
            if Columns(first).roles["audio"] and not corpus.tree.find_audio(first[0], table.path.parent):
                listed = ", ".join(first)[:300]
                raise DataError(f"{table.path} has the columns {listed}. Name the one with the transcript `text`.")
        if self.names:
            return self.names
        names = guess(table.sample, table.width)
        triples = [cells for cells in table.sample if len(trimmed(cells)) == 3]  # Equal texts leave no doubt.
        if names in _DECISIONS and table.width <= 3 and 2 * sum(row[1] == row[2] for row in triples) < len(triples):
            corpus.note(f"{table.path}: The second column is taken as {_DECISIONS[names]}", _DECISIONS[names])
        return names
