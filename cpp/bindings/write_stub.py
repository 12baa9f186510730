"""Writes python/koksma/_core.pyi from the installed core. Run it after changing a binding."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from koksma._native import core

HEADER = """# The types of each _core_LEVEL module, from cpp/bindings/write_stub.py.
from ._arrays import Array
"""
SHORTER = {
    r'typing\.Annotated\[numpy\.typing\.\w+(\[|, )numpy\.float64\]?(, "[^"]*")*\]': "Array",
    r"typing\.SupportsFloat \| typing\.SupportsIndex": "float",
    r"typing\.SupportsInt \| typing\.SupportsIndex": "int",
    r"from __future__.*\n|__all__.*\n": "",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "pybind11_stubgen",
            core.__name__,
            "--exit-code",
            "-o",
            folder,
        ]
        subprocess.run(command, check=True)
        text = next(Path(folder).rglob("*.pyi")).read_text()
    for pattern, replacement in SHORTER.items():
        text = re.sub(pattern, replacement, text)
    stub = Path(__file__).parents[2] / "python" / "koksma" / "_core.pyi"
    stub.write_text(HEADER + text)
    subprocess.run(["ruff", "check", "--quiet", "--fix-only", stub], check=True)
    subprocess.run(["ruff", "format", "--quiet", stub], check=True)


if __name__ == "__main__":
    main()
