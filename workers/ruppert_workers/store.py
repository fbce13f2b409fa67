"""The block store: immutable zarr arrays, in a folder or on S3.

An object's name ends in the SHA-256 of its content, and a name counts only once the job queue
has recorded it. So a missing chunk, which zarr would read as zeros, cannot pass unnoticed.
"""

import functools
import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore

from ruppert.aliases import Array
from ruppert.errors import DamagedError, RuppertError
from ruppert.results.files import flush_tree

CODECS = (ZstdCodec(level=1), Crc32cCodec())
_CHUNK_WORDS = 2**22
_MARKER = "ready"
_S3_PATIENCE = {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 2}}


class DamagedObject(DamagedError):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


def digest(array: NDArray[Any], attributes: dict[str, Any]) -> str:
    header = json.dumps([array.dtype.str, array.shape, attributes], sort_keys=True)
    content = hashlib.sha256(header.encode())
    content.update(np.ascontiguousarray(array).reshape(-1).data)
    return content.hexdigest()


@functools.cache
def open_store(url: str) -> "Store":
    return Store(url)


def store_fault(url: str) -> str | None:
    """Why this worker cannot use the store, if it cannot."""
    try:
        open_store(url).require()
    except (OSError, RuppertError) as error:
        return f"cannot reach the store ({error}). Share that folder, or use --store s3://..."
    return None


class Store:
    """Raises `OSError` when the store cannot be used, and `DamagedObject` for a bad object."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._folder = None if url.startswith("s3://") else Path(url)
        self._zarr: LocalStore | FsspecStore
        if self._folder:
            self._zarr = LocalStore(self._folder)
        else:
            options = {"use_listings_cache": False, "config_kwargs": _S3_PATIENCE}
            try:
                self._zarr = FsspecStore.from_url(url, storage_options=options)
            except ImportError:
                raise RuppertError("an s3:// store needs the extra: pip install '.[s3]'") from None

    def create(self) -> None:
        """Leave a marker, by which workers and readers know that they see this very store."""
        with self._reaching():
            if not sync(self._zarr.exists(f"{_MARKER}/zarr.json")):
                self._write(_MARKER, np.zeros(1), {}, (1,))

    def require(self) -> None:
        with self._reaching():
            if not sync(self._zarr.exists(f"{_MARKER}/zarr.json")):
                raise FileNotFoundError(f"the store is not at {self.url}")

    def put(self, label: str, array: NDArray[Any], attributes: dict[str, Any]) -> str:
        name = f"{label}-{digest(array, attributes)}"
        rows = max(1, _CHUNK_WORDS * len(array) // array.size)
        self._write(name, array, attributes, (min(rows, len(array)), *array.shape[1:]))
        return name

    def get(self, name: str) -> tuple[NDArray[Any], dict[str, Any]]:
        with self._reading(name):
            stored = zarr.open_array(self._zarr, path=name, mode="r", zarr_format=3)
            array, attributes = np.asarray(stored[...]), stored.attrs.asdict()
            if not name.endswith(digest(array, attributes)):
                raise ValueError("the content does not match its hash")
            return array, attributes

    def put_samples(self, name: str, samples: Array) -> None:
        """Supplied samples, to be read in parts. They are finite, so NaN marks a lost chunk."""
        replications = min(len(samples), 256)
        steps = max(1, 2**17 // (replications * math.prod(samples.shape[2:])))
        self._write(
            name, samples, {}, (replications, min(steps, samples.shape[1]), *samples.shape[2:])
        )

    def get_samples(self, name: str, replications: slice, steps: slice) -> Array:
        with self._reading(name):
            stored = zarr.open_array(self._zarr, path=name, mode="r", zarr_format=3)
            if np.isnan(samples := np.asarray(stored[replications, steps])).any():
                raise ValueError("a chunk is missing")
            return samples

    def names(self) -> list[str]:
        async def listing() -> list[str]:
            return [name async for name in self._zarr.list_dir("") if "-" in name]

        with self._reaching():
            return sync(listing())

    def remove(self, name: str) -> None:
        with self._reaching():
            sync(self._zarr.delete_dir(name))

    def _write(
        self, name: str, array: NDArray[Any], attributes: dict[str, Any], chunks: tuple[int, ...]
    ) -> None:
        with self._reaching():
            stored = zarr.create_array(
                self._zarr,
                name=name,
                shape=array.shape,
                dtype=array.dtype,
                chunks=chunks,
                compressors=CODECS,
                fill_value=np.nan if array.dtype.kind == "f" else 0,
                attributes=attributes,
                config={"write_empty_chunks": True},
                overwrite=True,
            )
            stored[...] = array
            if self._folder:
                flush_tree(self._folder / name)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
                raise ConnectionError(str(error)) from None
            raise

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            with self._reaching():
                yield
        except Exception as error:
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                raise
            # A store that has gone away, such as an unmounted disk, has lost nothing.
            self.require()
            raise DamagedObject(name) from error
