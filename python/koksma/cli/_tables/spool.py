"""Collects rows in memory, and in a temporary file once they are many."""

import contextlib
import io
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

MEMORY_BYTES = 2**26


class Spool:
    def __init__(self) -> None:
        self._file: IO[bytes] = io.BytesIO()
        self._last: NDArray[Any] = np.empty(0)
        self._rows = 0

    def append(self, rows: NDArray[Any]) -> None:
        self._last, self._rows = rows, self._rows + len(rows)
        try:
            if isinstance(held := self._file, io.BytesIO) and held.tell() > MEMORY_BYTES:
                import tempfile

                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                self._file.write(held.getbuffer())
            self._file.write(self._last.tobytes())
            self._file.flush()
        except OSError as error:
            raise ValueError(
                f"The rows cannot be kept in a temporary file: {error.strerror}. "
                "Set TMPDIR to a directory with 8 free bytes for each number."
            ) from None

    def array(self) -> NDArray[Any]:
        """Return all rows, read-only. The array outlives the spool."""
        kind, shape = self._last.dtype, (self._rows, *self._last.shape[1:])
        if isinstance(self._file, io.BytesIO):
            return np.frombuffer(self._file.getvalue(), kind).reshape(shape)
        return np.memmap(self._file, kind, "r", shape=shape)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # A failed write has been reported.
            self._file.close()


@contextlib.contextmanager
def spools(count: int) -> Iterator[list[Spool]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(contextlib.closing(Spool())) for _ in range(count)]
