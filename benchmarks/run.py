"""Prints the tables of docs/performance.md."""

import argparse
import importlib
import json
import pkgutil
from importlib.metadata import version
from pathlib import Path

import jobs
import koksma
import scoreboard
import studies

PEERS = "scipy", "scikit-learn", "pylibkriging", "gpytorch", "smt", "pykeops", "goodpoints"
JOBS, STUDIES = (
    [module.name for module in pkgutil.iter_modules(package.__path__)]
    for package in (jobs, studies)
)


def main() -> None:
    choices = f"jobs ({', '.join(JOBS)}), studies ({', '.join(STUDIES)}), or any of their members"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"{choices}; default: all")
    parser.add_argument("--json", type=Path, help="keep the jobs' records in this file")
    arguments = parser.parse_args()
    groups = {"jobs": JOBS, "studies": STUDIES}
    names = [member for name in arguments.names or groups for member in groups.get(name, [name])]
    if unknown := set(names) - {*JOBS, *STUDIES}:
        parser.error(f"Unknown: {', '.join(unknown)}. Choose from {choices}.")

    versions = ", ".join(f"{name} {version(name)}" for name in PEERS)
    print(f"{koksma.instruction_set()}, {koksma.thread_count()} threads; {versions}")
    records = []
    for name in names:
        if name in STUDIES:
            importlib.import_module(f"studies.{name}").run()
            continue
        records += scoreboard.run(f"jobs.{name}")
        if arguments.json:
            arguments.json.write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    main()
