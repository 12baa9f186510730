"""What printing a program has in common between languages."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from .._arrays import Array
from .program import Program, Routine

_OPERATORS: dict[type, tuple[str, int]] = {
    ast.Gt: (">", 1), ast.GtE: (">=", 1), ast.Lt: ("<", 1), ast.LtE: ("<=", 1),
    ast.Add: ("+", 2), ast.Sub: ("-", 2), ast.Mult: ("*", 3), ast.Div: ("/", 3),
}  # fmt: skip
_TIGHTEST = 4


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (line and "  " + line for line in lines)


class Printer(ABC):
    """Prints a program whose global names all start with `name`."""

    SUFFIXES: ClassVar[tuple[str, ...]]
    COMMENT_FORMAT: ClassVar[str]
    SPELLINGS: ClassVar[dict[str, str]]
    """The format of each call and statement. {name} is the model's name."""

    def __init__(self, name: str, program: Program) -> None:
        self.name, self.program = name, program

    @abstractmethod
    def usage(self) -> list[str]:
        """Return the lines that tell a reader how to call the code."""

    @abstractmethod
    def file(self, preface: list[str]) -> Iterator[str]: ...

    @abstractmethod
    def real(self, number: float) -> str: ...

    @abstractmethod
    def element(self, array: str, indices: list[str]) -> str: ...

    def spell(self, what: str, *parts: object) -> str:
        return self.SPELLINGS[what].format(*parts, name=self.name)

    def global_name(self, name: str) -> str:
        return self.name if name == "value" else f"{self.name}_{name.lower()}"

    def number_lines(self, numbers: Array) -> list[str]:
        """Return three numbers a line, with commas between them."""
        words = [self.real(number) for number in numbers.tolist()]
        return ",\n".join(", ".join(words[i : i + 3]) for i in range(0, len(words), 3)).split("\n")

    def expression(self, node: Any, binding: int = 0) -> str:
        """Return the text, in brackets if it binds less tightly than `binding`."""
        match node:
            case ast.Constant(int(number) | float(number)):
                text = str(number) if isinstance(number, int) else self.real(number)
                return f"({text})" if number < 0 and binding else text
            case ast.Name(name):
                return self.global_name(name) if name in self.program.tables else name
            case ast.Subscript(array, ast.Tuple(indices)):
                return self.element(self.expression(array), [*map(self.expression, indices)])
            case ast.Subscript(array, index):
                return self.element(self.expression(array), [self.expression(index)])
            case ast.BinOp(left, ast.LShift() | ast.RShift() as shift, right):
                return self._call(type(shift).__name__, left, right)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                symbol, own = _OPERATORS[type(operator)]
                text = f"{self.expression(left, own)} {symbol} {self.expression(right, own + 1)}"
                return f"({text})" if own < binding else text
            case ast.IfExp(test, body, orelse):
                return self._call("choose", test, body, orelse)
            case ast.Call(ast.Name(name), arguments):
                return self._call(name, *arguments)
        raise NotImplementedError(ast.unparse(node))

    def _call(self, name: str, *arguments: Any) -> str:
        """An argument is bracketed unless its spelling has it between brackets or commas."""
        spelling = self.SPELLINGS[name].replace(", ", ")(")
        bindings = [0 if f"({{{i}}})" in spelling else _TIGHTEST for i in range(len(arguments))]
        return self.spell(name, *map(self.expression, arguments, bindings))

    def _block(self, body: list[ast.stmt]) -> Iterator[str]:
        return indented(line for statement in body for line in self._statement(statement))

    def _statement(self, node: Any) -> Iterator[str]:
        match node:
            case ast.AnnAssign(value=None):
                pass
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                yield self.spell("assign", self.expression(target), self.expression(value))
            case ast.AugAssign(target, operator, value):
                yield from self._statement(ast.Assign([target], ast.BinOp(target, operator, value)))
            case ast.For(ast.Name(index), ast.Call(args=limits), body):
                loop = "for" if len(limits) == 1 else "for_in_steps"
                yield self.spell(loop, index, *map(self.expression, limits))
                yield from self._block(body)
                yield self.spell("end_for")
            case ast.If(test, body, orelse):
                yield self.spell("if", self.expression(test))
                yield from self._block(body)
                if orelse:
                    yield self.spell("else")
                    yield from self._block(orelse)
                yield self.spell("end_if")
            case ast.Expr(ast.Call(ast.Name(name), arguments)) if name not in self.SPELLINGS:
                listed = ", ".join(map(self.expression, arguments))
                yield self.spell("call", self.global_name(name), listed)
            case ast.Expr(call):
                yield self.expression(call)
            case ast.Return(value):
                yield self.spell("return", self.expression(value))
            case _:
                raise NotImplementedError(ast.unparse(node))

    def body(self, routine: Routine) -> Iterator[str]:
        return self._block(routine.body)
