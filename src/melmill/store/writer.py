"""Changing a store: one writer at a time adds files, replaces the manifest last, and then sweeps up."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from melmill.errors import StoreError
from melmill.store.files import Files, Folder, generation_name, read_manifest
from melmill.store.folder import LOCK, MARKER, describe
from melmill.store.manifest import FILE_NAME, MANIFEST, File, Manifest, decode, encode

_LITTER = {".DS_Store", "Thumbs.db", "lost+found", LOCK}  # A folder with only these is empty.


def put(folder: Folder, name: str, data: bytes) -> File:
    with folder.draft() as draft:
        draft.write_bytes(data)
        file = describe(draft)
        folder.publish(draft, name)
    return file


class Writer:
    """`previous` is the manifest that this writer will replace. `files` knows its files and those added since."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.previous = _current(folder)
        self.files: dict[str, File] = dict(self.previous.files) if self.previous else {}

    def add(self, draft: Path, pattern: str) -> str:
        """Publish a draft under its checksum, which fills the pattern. Return its name."""
        file = describe(draft)
        name = pattern.format(file.checksum)
        self.folder.publish(draft, name)
        self.files[name] = file
        return name

    def add_bytes(self, data: bytes, suffix: str) -> str:
        with self.folder.draft() as draft:
            draft.write_bytes(data)
            return self.add(draft, "tables/{}." + suffix)

    def add_json(self, value: Any) -> str:
        return self.add_bytes(msgspec.json.encode(value), "json")

    def add_arrow(self, table: pa.RecordBatch) -> str:
        with self.folder.draft() as draft:
            with pa.OSFile(str(draft), "wb") as sink, pa.ipc.new_file(sink, table.schema) as file:
                file.write_batch(table)
            return self.add(draft, "tables/{}.arrow")

    def preview(self, manifest: Manifest) -> Files:
        """Return what a reader will see once this manifest is committed."""
        files = {name: self.files[name] for name in manifest.names()}
        return Files(self.folder, msgspec.structs.replace(manifest, files=files))

    def commit(self, manifest: Manifest) -> Files:
        """Make a manifest the current one, and return a reader's hold on it."""
        manifest = self.preview(manifest).manifest
        data = encode(manifest)
        generation = generation_name(data)
        if not self.folder.keeps(generation, data):
            put(self.folder, generation, data)
        self.folder.sync()
        put(self.folder, MANIFEST, data)
        self.folder.sync()
        return Files(self.folder, manifest, generation)

    def sweep(self, current: Files) -> None:
        """Delete the files that neither the current generation nor an earlier one still in use names."""
        generations = [name for name in self.folder.entries("generations") if FILE_NAME.fullmatch(name)]
        self.folder.retire([name for name in generations if name != current.generation])
        needed = set(current.manifest.files)
        for name in {*generations} & {*self.folder.entries("generations")} - {current.generation}:
            with contextlib.suppress(StoreError):  # Nobody reads a damaged one.
                needed |= decode(self.folder.read(name), name).files.keys()
        for name in (name for part in ("shards", "columns", "tables") for name in self.folder.entries(part)):
            if name not in needed and FILE_NAME.fullmatch(name):
                with contextlib.suppress(PermissionError):  # Windows refuses while it is mapped.
                    self.folder.delete(name)


def _current(folder: Folder) -> Manifest | None:
    data = read_manifest(folder)
    return None if data is None else decode(data, f"{folder}/{MANIFEST}")


@contextlib.contextmanager
def writing(folder: Folder) -> Iterator[Writer]:
    """Lock a store, an unfinished one or an empty folder. Whatever fails, the current manifest and its files stay."""
    try:
        entries = set(folder.entries()) - _LITTER
        if entries and MARKER not in entries and _current(folder) is None:
            raise StoreError(
                f"{folder} is not a store, and is not empty: it holds {min(entries)}. Name a new or an empty folder."
            )
        with folder.lock():
            for name in folder.entries("scratch"):
                folder.delete(name)
            yield Writer(folder)
    except OSError as error:
        raise StoreError(
            f"{folder} cannot be written: {error}. Check that it is a folder that you may write, with space left, and "
            "run this again: the previous store is whole, and finished shards are kept."
        ) from error
