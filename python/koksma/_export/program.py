"""Joins the fragments and a model's constants into routines that are ready to print.

The notation is Python's, restricted to `def`, `if`, `for` over a `range`, assignment, arithmetic
and a few calls. Arguments are `Count`, `In` or `Out`. A local is a real number, unless a loop makes
it an `Index` or it is annotated as `Count` (32 bits), `Index`, `Bits` (64) or `Real[shape]`.
"""

import ast
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array

Constants = Mapping[str, float | str | Array]
"""Numbers, tables, and more fragments."""


@dataclass(frozen=True)
class Variable:
    name: str
    kind: str
    shape: tuple[int, ...] = ()

    @classmethod
    def annotated(cls, name: str, annotation: Any) -> "Variable":
        if isinstance(annotation, ast.Name):
            return cls(name, annotation.id)
        shape = np.atleast_1d(ast.literal_eval(annotation.slice))
        return cls(name, annotation.value.id, tuple(shape.tolist()))


@dataclass(frozen=True)
class Routine:
    name: str
    arguments: list[Variable]
    result: str | None
    locals: list[Variable]
    body: list[ast.stmt]
    names_read: set[str]


class _Expander(ast.NodeTransformer):
    """Puts in the fragments and numbers, and works out whatever depends on numbers alone."""

    def __init__(self, definitions: Constants) -> None:
        self._definitions = definitions

    def statements(self, name: str) -> list[Any]:
        module = ast.parse(textwrap.dedent(str(self._definitions[name])))
        return self.visit(module).body

    def visit_Expr(self, node: ast.Expr) -> Any:
        if isinstance(node.value, ast.Name):
            return self.statements(node.value.id)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> Any:
        definition = self._definitions.get(node.id)
        if isinstance(definition, str):
            return self.statements(node.id)[0].value
        return ast.Constant(definition) if isinstance(definition, int | float) else node

    def visit_If(self, node: ast.If) -> Any:
        node.test = self.visit(node.test)
        if isinstance(node.test, ast.Constant):
            return self.visit(ast.Module(node.body if node.test.value else node.orelse, [])).body
        return self.generic_visit(node)

    def _folded(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        operands = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        if all(isinstance(operand, ast.Constant) for operand in operands):
            return ast.Constant(eval(ast.unparse(node)))
        match node:
            case ast.BinOp(left, ast.Mult() | ast.Div(), ast.Constant(1)):
                return left
        return node

    visit_BinOp = visit_BoolOp = visit_Compare = visit_UnaryOp = _folded


def _routine(definition: ast.FunctionDef) -> Routine:
    arguments = [Variable.annotated(a.arg, a.annotation) for a in definition.args.args]
    found: dict[str, Variable] = {}
    read = set()
    for node in ast.walk(definition):
        match node:
            case ast.AnnAssign(ast.Name(name), annotation):
                found[name] = Variable.annotated(name, annotation)
            case ast.For(ast.Name(name)):
                found[name] = Variable(name, "Index")
            case ast.Name(name, ast.Store()):
                found.setdefault(name, Variable(name, "Real"))
            case ast.Name(name):
                read.add(name)
    result = ast.unparse(definition.returns) if definition.returns else None
    used = [variable for name, variable in found.items() if name in read]
    return Routine(definition.name, arguments, result, used, definition.body, read)


class Program:
    """The routines for one model, with the tables and the calls that they use."""

    def __init__(self, fragments: Mapping[str, str], constants: Constants) -> None:
        definitions = _Expander({**fragments, **constants}).statements("ROUTINES")
        self.constants = constants
        self.routines = [_routine(definition) for definition in definitions]
        self.names = {name for routine in self.routines for name in routine.names_read}
        self.tables = {
            name: table
            for name, table in constants.items()
            if isinstance(table, np.ndarray) and name in self.names
        }
