"""The manifest: the one file that says what a store holds. docs/store-format.md describes it."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from melmill.errors import StoreError, UsageError
from melmill.recipe import Recipe, load_recipe

FORMAT = 1
MANIFEST = "manifest.json"
MAX_BYTES = 1 << 28
# Every file that a store names, and every file that a writer may delete, is named like this.
FILE_NAME = re.compile(r"(shards|columns|tables|generations)/[0-9a-f]{16,32}(\.[a-z0-9]+)+")

Dtype = Literal[
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64"
]  # fmt: skip
Size = Annotated[int, Meta(ge=0)]
Dimension = Size | Literal["token", "frame", "free"]


class File(msgspec.Struct, frozen=True):
    """A file's length in bytes, and its XXH3-64 hash."""

    size: Size
    checksum: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]


class Column(msgspec.Struct, frozen=True, kw_only=True):
    """One array for each utterance, kept in `parts` and found through the table `cells`.

    Its values are served only under the settings that have its `fingerprint`.
    """

    dtype: Dtype
    shape: tuple[Dimension, ...]
    fingerprint: str
    cells: str
    parts: tuple[str, ...]


class Table(msgspec.Struct, frozen=True):
    """A file about the whole store, and the fingerprint of what it was made from."""

    name: str
    fingerprint: str = ""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    melmill_store: int = FORMAT
    utterances: Size
    corpus: str | None
    recipe: Recipe
    vocabulary: tuple[str, ...]
    speakers: tuple[str, ...]
    languages: tuple[str, ...]
    tables: dict[str, Table]
    columns: dict[str, Column]
    attached: dict[str, Column]
    receipts: tuple[str, ...]
    files: dict[str, File]

    def names(self) -> set[str]:
        """Return the files that the store is made of."""
        columns = [*self.columns.values(), *self.attached.values()]
        in_columns = (name for column in columns for name in (column.cells, *column.parts))
        return {*in_columns, *(table.name for table in self.tables.values()), *self.receipts}


class _Version(msgspec.Struct):
    melmill_store: int


def encode(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest, order="deterministic"), indent=1) + b"\n"


def decode(data: bytes, place: str) -> Manifest:
    """Read and check a manifest; `place` names it in errors."""
    try:
        version = msgspec.json.decode(data, type=_Version).melmill_store
        if version != FORMAT:
            raise StoreError(
                f"{place} is of store format version {version}, and this melmill reads version {FORMAT}. "
                "Upgrade melmill to open a newer store."
            )
        manifest = msgspec.json.decode(data, type=Manifest)
        load_recipe(manifest.recipe)
        for name in manifest.names() | manifest.files.keys():
            if not FILE_NAME.fullmatch(name):
                raise UsageError(f"it names {name[:200]!r}, which is outside the store's own folders")
            if name not in manifest.files:
                raise UsageError(f"it has no checksum for {name}")
        absent = {"index", "problems", "tokenizer"} - manifest.tables.keys()
        if absent := absent | ({"audio", "transcript"} - manifest.columns.keys()):
            raise UsageError(f"it lacks the {min(absent)}")
    except (msgspec.DecodeError, UnicodeError, RecursionError, UsageError) as error:
        raise StoreError(
            f"{place} is not a melmill manifest, or is damaged: {error}. If this is a store, copy the newest file in "
            "its generations folder over it, or delete it and run prepare again."
        ) from None
    return manifest
