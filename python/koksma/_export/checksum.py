"""The last line of an exported file is a checksum, which tells whether the file was edited."""

import re
import zlib
from collections.abc import Iterable, Iterator

_CHECKSUM_LINE = re.compile(rb"(?:/\*|!) koksma checksum: ([0-9a-f]{8})(?: \*/)?")


def append_checksum(lines: Iterable[bytes], comment_format: str) -> Iterator[bytes]:
    checksum = 0
    for line in lines:
        checksum = zlib.crc32(line, checksum)
        yield line
    yield comment_format.format(f"koksma checksum: {checksum:08x}").encode() + b"\n"


def has_valid_checksum(lines: Iterable[bytes]) -> bool:
    """Whether the last line holds the checksum of the others, with either line ending."""
    checksum, previous = 0, b""
    for line in lines:
        checksum, previous = zlib.crc32(previous, checksum), line.replace(b"\r\n", b"\n")
    match = _CHECKSUM_LINE.fullmatch(previous.rstrip())
    return match is not None and int(match[1], 16) == checksum
