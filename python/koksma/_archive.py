"""An .npz archive whose sizes are checked before anything is allocated."""

import io
import math
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

MOST_BYTES = 2**32

Members = Mapping[str, NDArray[Any]]

_ARRAY_HEADER_BYTES = 128
_MOST_EXPANSION, _SMALL_BYTES = 100, 2**22
_CHUNK_BYTES = 2**22


def write_archive(members: Members, file: BinaryIO) -> None:
    if sum(array.nbytes + _ARRAY_HEADER_BYTES for array in members.values()) > MOST_BYTES:
        raise ValueError(
            f"This model needs more than {MOST_BYTES:,} bytes, the limit of a model file. "
            "Save each output(k) separately, or fit with a lower rank."
        )
    np.savez(file, **members)  # type: ignore[arg-type]


class Archive(Members):
    """Reads each array when it is asked for. The caller keeps the file open, and closes it."""

    def __init__(self, file: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(file)
        members = self._zip.infolist()
        most = min(max(_MOST_EXPANSION * file.seek(0, io.SEEK_END), _SMALL_BYTES), MOST_BYTES)
        if sum(member.file_size for member in members) > most:
            raise ValueError(f"it unpacks to more than {most:,} bytes")
        # With the other methods, zipfile unpacks a member past its declared size.
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise ValueError("it is compressed by another method than deflate")

    def __iter__(self) -> Iterator[str]:
        return (name.removesuffix(".npy") for name in self._zip.namelist())

    def __len__(self) -> int:
        return len(self._zip.infolist())

    def __getitem__(self, name: str) -> NDArray[Any]:
        member = self._zip.getinfo(f"{name}.npy")
        with self._zip.open(member) as file:
            np.lib.format.read_magic(file)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
            size = member.file_size - file.tell()
            data = np.empty(size, np.uint8)
            # In chunks, between which Ctrl-C is answered.
            chunks = (data[start : start + _CHUNK_BYTES] for start in range(0, size, _CHUNK_BYTES))
            if not math.prod(shape) * dtype.itemsize == size == sum(map(file.readinto, chunks)):  # type: ignore[attr-defined]
                raise ValueError(f"{name} has another size than it declares")
        return data.view(dtype).reshape(shape, order="F" if is_fortran else "C")
