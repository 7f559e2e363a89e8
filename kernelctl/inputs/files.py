"""Arrays in .npy and .npz files. Pickles are never loaded."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kernelctl.errors import ArgumentError, suggest
from kernelctl.inputs.data import Data, as_dtype, check_numeric
from kernelctl.ir.dtypes import readable
from kernelctl.ir.types import BF16
from kernelctl.runtime.arrays import layout_of


@contextmanager
def _reading(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (ArgumentError, MemoryError):
        raise
    except Exception as error:  # NumPy, zipfile, zlib and tokenize each have their own for damage
        if isinstance(error, OSError) and error.strerror:
            raise unreadable(path, error) from None
        raise ArgumentError(f"{path} is not a whole {kind} file: {error}") from None


def unreadable(path: str, error: OSError) -> ArgumentError:
    folder, name = os.path.split(path)
    missing = isinstance(error, FileNotFoundError) and os.path.isdir(folder or ".")
    hint = suggest(name, os.listdir(folder or ".")) if missing else None
    return ArgumentError(f"cannot read {path}: {error.strerror}", hint=hint)


def _header(
    origin: str, file: IO[bytes], is_text: bool = False
) -> tuple[tuple[int, ...], np.dtype]:
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    if dtype == np.dtype("V2"):  # which is how `np.save` writes a bfloat16
        dtype = readable(BF16.dtype)
    if dtype.hasobject or not (dtype.names or (is_text and dtype.kind == "U")):
        check_numeric(origin, dtype)
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape is {shape}")
    return shape, dtype


def open_npy(path: str) -> Data:
    """Memory-mapped, and copy-on-write for a kernel that writes it."""

    def mapped(mode: Any) -> np.ndarray:
        with _reading(path, ".npy"):
            return np.asarray(np.load(path, mmap_mode=mode, allow_pickle=False)).view(stored)

    def read(dtype: np.dtype, written: bool) -> np.ndarray:
        if dtype == stored:
            return mapped("c" if written else "r")
        return as_dtype(path, mapped("r"), dtype, copy=False)

    with _reading(path, ".npy"), open(path, "rb") as file:
        shape, stored = _header(path, file)
    return Data(path, shape, stored, read, path, mapped=layout_of(mapped("r")))


def archive_keys(path: str) -> list[str]:
    from zipfile import ZipFile

    with _reading(path, ".npz"), ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def open_member(path: str, key: str | None, argument: str = "", is_text: bool = False) -> Data:
    """One array of an .npz file. Without a key: its only one, or the one named `argument`."""
    from zipfile import ZipFile

    keys = archive_keys(path)
    if key is None:
        key = keys[0] if len(keys) == 1 else argument
    if key not in keys:
        hint = suggest(key, keys) or f"write {path}:KEY; its keys are {', '.join(keys) or 'none'}"
        raise ArgumentError(f"{path} has no array called {key!r}", hint=hint)
    origin = f"{path}:{key}"

    @contextmanager
    def member() -> Iterator[IO[bytes]]:
        with _reading(path, ".npz"), ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
            yield file

    def read(dtype: np.dtype, written: bool) -> np.ndarray:
        with member() as file:
            array = npy.read_array(file, allow_pickle=False)
        return as_dtype(origin, array.view(stored), dtype, copy=False)

    with member() as file:
        shape, stored = _header(origin, file, is_text)
    return Data(origin, shape, stored, read, path)
