"""The `koksma` command."""

import argparse
import atexit
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence

from ._terminal import printable

# Each is a module that is imported only when it is chosen, which keeps --help quick.
_COMMANDS = {
    "design": "choose where to run",
    "discrepancy": "measure how even a set of points is",
    "fit": "fit a model to a table of runs and report its error",
    "predict": "evaluate a saved model at the rows of a table",
    "certify": "estimate and bound the error of a saved model",
    "compress": "replace a model by fewer terms, within a proven distance",
    "export": "write a model as C or Fortran source",
}
_EPILOG = """\
a whole study:
  koksma design 200 inputs.toml -o runs.csv
  (run the simulation, and add its result to runs.csv as a last column)
  koksma fit runs.csv -o model.npz --report report.html
  koksma design 50 inputs.toml --model model.npz -o more_runs.csv
  koksma predict model.npz new.csv
  koksma compress model.npz --tol 0.01 -o small.npz
  koksma export small.npz flow.c

koksma COMMAND --help lists the options of a command."""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        from .. import instruction_set, thread_count

        print(f"koksma {version('koksma')} ({instruction_set()}, {thread_count()} threads)")
        parser.exit()


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="koksma",
        description="Learn a function from a table of runs, and know how wrong it can be.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    chosen = next((word for word in arguments if word in _COMMANDS), None)
    for name, summary in _COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, formatter_class=parser.formatter_class)
        if name == chosen:
            command = importlib.import_module(f"._{name}", __name__)
            subparser.description, subparser.epilog = command.__doc__, command.EXAMPLES
            command.add_arguments(subparser)
            # argparse's own pattern takes -1e-3, -1,2 and -inf for options.
            subparser._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.IGNORECASE)
            subparser.set_defaults(run=command.run)
    if not arguments:
        parser.exit(2, parser.format_help())
    return parser.parse_args(arguments)


def _install_termination_handlers() -> None:
    """On SIGTERM or SIGHUP, remove unfinished output files and then die of that signal."""
    import signal

    from .._atomic import remove_temporary_files

    def terminate(number: int, _: object) -> None:
        remove_temporary_files()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # Process 1 of a container does not die of the signal.

    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP.
            signal.signal(number, terminate)


def _start_process() -> argparse.Namespace:
    """Parse the real command line. These settings would be rude in someone else's process."""
    # OpenBLAS's idle threads would spin for a tenth of a second, on the cores that the core needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Imports leave no garbage, and nor does the exit, so searching for it only costs time.
    gc.disable()
    atexit.register(gc.freeze)
    try:
        options = _parse(sys.argv[1:])
        _install_termination_handlers()
        return options
    finally:
        gc.freeze()
        gc.enable()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        options = _start_process() if arguments is None else _parse(arguments)
    except KeyboardInterrupt:
        return 130
    try:
        from ._guards import require_separate_outputs

        require_separate_outputs(options)
        options.run(options)
        sys.stdout.flush()
        return 0
    except KeyboardInterrupt:
        from .._interruptible import exit_if_a_call_is_running

        exit_if_a_call_is_running(130)
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        message = f"{error.filename or 'output'}: {error.strerror or error}."
    except MemoryError:
        message = "There is not enough free memory. Close other programs, or use fewer rows."
    except (ValueError, TypeError, ModuleNotFoundError) as error:
        message = str(error)
    print(printable(f"koksma {options.command}: {message}"), file=sys.stderr)
    return 1
