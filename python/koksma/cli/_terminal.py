"""What the commands show to a person."""

import re
import sys

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Keep text from a file from steering the terminal, or from failing to encode."""
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL_CHARACTERS.sub(" ", text).encode(encoding, "replace").decode(encoding)


def note(text: str) -> None:
    print(printable(f"Note: {text}"), file=sys.stderr)
