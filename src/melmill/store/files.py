"""One generation of a store, as a reader holds it: the manifest, and its files, mapped and checked."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from melmill.errors import StoreError
from melmill.fields import Array
from melmill.store.folder import MARKER, LocalFolder
from melmill.store.manifest import MANIFEST, MAX_BYTES, File, Manifest, decode

if TYPE_CHECKING:
    from melmill.store.remote import RemoteFolder

Folder: TypeAlias = "LocalFolder | RemoteFolder"
Location = str | os.PathLike[str]
T = TypeVar("T")

_MOST_MAPS = 24_000  # Linux allows a process 65,530 by default.


def locate(location: Location) -> Folder:
    """Return the folder at a path or a URI."""
    text = os.fspath(location)
    if text.startswith("file://"):
        from pyarrow import fs

        return LocalFolder(Path(fs.FileSystem.from_uri(text)[1]))
    if "://" in text:
        from melmill.store.remote import RemoteFolder

        return RemoteFolder(text)
    return LocalFolder(Path(text))


def generation_name(manifest: bytes) -> str:
    """Return the name of a manifest's copy, which outlives it for as long as anyone reads that generation."""
    return f"generations/{xxhash.xxh3_64_hexdigest(manifest)}.json"


class Files:
    """No writer deletes these files while this object lives."""

    def __init__(self, folder: Folder, manifest: Manifest, generation: str = "") -> None:
        self.folder, self.manifest, self.generation = folder, manifest, generation
        self._lease = folder.lease(generation) if generation else None
        self._maps: dict[str, Array] = {}
        self._room = folder.most_mapped()

    def __reduce__(self) -> tuple[Any, ...]:
        return Files, (self.folder, self.manifest, self.generation)

    def bytes_of(self, name: str) -> Array:
        """Return a whole file, as read-only bytes. Only its size is checked."""
        if (mapped := self._maps.get(name)) is not None:
            return mapped
        file = self.manifest.files[name]
        try:
            mapped = np.frombuffer(self.folder.map(name, file), np.uint8)
        except OSError as error:
            fault = "is missing" if isinstance(error, FileNotFoundError) else f"cannot be read: {error}"
            raise self.damaged(name, fault) from None
        if len(mapped) != file.size:
            raise self.damaged(name, _size_fault(len(mapped), file))
        if self._maps.setdefault(name, mapped) is mapped:
            self._room -= file.size
        while self._maps and (self._room < 0 or len(self._maps) > _MOST_MAPS):
            for oldest in list(self._maps)[: 1 + len(self._maps) // 16]:
                self._room += len(self._maps.pop(oldest, ()))
        return mapped

    def checked(self, name: str) -> Array:
        """Return a whole file, which is as it was written."""
        mapped = self.bytes_of(name)
        if xxhash.xxh3_64_hexdigest(mapped.data) != self.manifest.files[name].checksum:
            raise self.damaged(name, "differs from its checksum")
        return mapped

    def json(self, table: str, kind: type[T]) -> T:
        name = self.manifest.tables[table].name
        try:
            return msgspec.json.decode(self.checked(name).data, type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self.damaged(name, f"is not the store's {table}: {error}") from None

    def arrow(self, name: str, schema: pa.Schema) -> pa.RecordBatch:
        try:
            table = pa.ipc.open_file(pa.py_buffer(self.checked(name))).get_batch(0)
            table.validate(full=True)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise self.damaged(name, f"is not an Arrow table: {error}") from None
        if table.schema != schema or any(column.null_count for column in table.columns):
            raise self.damaged(name, "is not the table that the manifest takes it for")
        return table

    def fault_in(self, name: str, *, read: bool) -> StoreError | None:
        """Return what is wrong with a file where it lies: by its size, and by its checksum if it is to be `read`."""
        file = self.manifest.files[name]
        try:
            if (size := self.folder.size(name)) != file.size:
                return self.damaged(name, _size_fault(size, file))
            return (
                self.damaged(name, "differs from its checksum") if read and self.folder.describe(name) != file else None
            )
        except OSError as error:
            return self.damaged(name, f"cannot be read: {error}")

    def damaged(self, name: str, fault: str) -> StoreError:
        return StoreError(
            f"{self.folder}/{name} {fault}. Restore it from a copy of the store; or delete it and run again the "
            "prepare, align or attach that made it."
        )


def _size_fault(size: int | None, file: File) -> str:
    return "is missing" if size is None else f"has {size:,} bytes, and not {file.size:,}"


def read_manifest(folder: Folder) -> bytes | None:
    size = folder.size(MANIFEST)
    if size is not None and size > MAX_BYTES:
        raise StoreError(f"{folder}/{MANIFEST} is over {MAX_BYTES >> 20} MB, too large for a store's manifest.")
    return None if size is None else folder.read(MANIFEST)


def open_files(folder: Folder) -> Files:
    """Hold the store's current generation."""
    try:
        data = read_manifest(folder)
        while data is not None:
            files = Files(folder, decode(data, f"{folder}/{MANIFEST}"), generation_name(data))
            held, data = data, read_manifest(folder)
            if data == held:  # Otherwise a writer came between the reading and the lease.
                return files
        unfinished = folder.size(MARKER) is not None
    except OSError as error:
        raise StoreError(f"{folder} cannot be read: {error}. Check its name, and your access to it.") from None
    if unfinished:
        raise StoreError(f"{folder} is an unfinished store. Run prepare again: it keeps the shards that are done.")
    raise StoreError(f"{folder} is not a store: it has no {MANIFEST}. Make one with: melmill prepare CORPUS STORE")
