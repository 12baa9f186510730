"""Writes a file so that a failure leaves the old one whole."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

_QUICK_BYTES = 2**24
_temporary_paths: set[Path] = set()


def remove_temporary_files() -> None:
    """Remove the files of unfinished writes, for a signal handler that then ends the process."""
    for path in _temporary_paths.copy():
        with contextlib.suppress(OSError):
            path.unlink()


def _sync(file: BinaryIO) -> None:
    if file.tell() <= _QUICK_BYTES:
        return os.fsync(file.fileno())
    from ._interruptible import interruptibly

    return interruptibly(os.fsync, file.fileno())


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` once the block has succeeded."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:  # Such as a pipe, which must not be replaced.
            yield device
        return
    target = Path(path).resolve()
    if target.exists() and not os.access(target, os.W_OK):  # Renaming would not mind.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    temporary = target.with_name(f".koksma-{os.urandom(8).hex()}.tmp")
    try:
        _temporary_paths.add(temporary)
        with open(temporary, "xb") as file:
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            _sync(file)
        temporary.replace(target)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
        _temporary_paths.discard(temporary)
