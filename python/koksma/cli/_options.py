"""Options that several commands share."""

import argparse
import math
from typing import TYPE_CHECKING

from .._kernels import Kernel, kernel_of_smoothness

if TYPE_CHECKING:
    from .._model import Model

KERNELS = {"gaussian": math.inf, "matern52": 2.5, "matern32": 1.5, "matern12": 0.5}
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}


def numbers(text: str) -> float | list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        message = f"{text!r} is not a number, or several with commas between them"
        raise argparse.ArgumentTypeError(message) from None
    return values[0] if len(values) == 1 else values


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 0")
    return int(text)


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading tables",
        "CSV and other delimited text, .xlsx, Parquet and .npy are read as they are.\n"
        "Where a file is ambiguous, the message names one of these options.",
    ).add_argument
    add("--ignore", action="append", default=[], metavar="NAME", help="leave this column out")
    add("--header", type=whole_number, metavar="LINE", help="the line with the names, or 0")
    add("--separator", choices=SEPARATORS, help="what stands between cells")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--encoding", metavar="NAME", help="such as cp1252; default: UTF-8")
    add("--sheet", metavar="NAME", help="of a spreadsheet; default: the one with numbers")


def add_force_argument(parser: argparse._ActionsContainer) -> None:
    text = "replace an existing file even if it is of another kind"
    parser.add_argument("--force", action="store_true", help=text)


def add_lengths_argument(parser: argparse._ActionsContainer) -> None:
    text = "the kernel's lengths, in the inputs' units"
    parser.add_argument("--lengths", type=numbers, metavar="L,...", help=text)


def named_kernel(name: str | None, lengths: float | list[float] | None) -> Kernel | None:
    if name is None and lengths is not None:
        raise ValueError("--lengths belong to a kernel. Name one with --kernel or --kind.")
    return None if name is None else kernel_of_smoothness(KERNELS[name], lengths)


def require_training_rows(model: "Model", path: str, option: str) -> None:
    if model._contents.training_summary:
        raise ValueError(
            f"{option} needs the training rows, and {path} was saved without them. Use the model "
            "from koksma fit, or pass --include-training-rows to koksma compress."
        )


def require_model_first(options: argparse.Namespace) -> None:
    """Otherwise the table would be reported as a damaged model."""
    if options.data.endswith(".npz") and not options.model.endswith(".npz"):
        raise ValueError(f"The model comes first. Put {options.data} before {options.model}.")
