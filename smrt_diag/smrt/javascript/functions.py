"""Following a call of a function that the script itself declares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import operands
from smrt_diag.smrt.javascript.values import (
    UNDEFINED,
    JsObject,
    Lazy,
    UnknownValueError,
    Value,
    is_truthy,
    lazy_undefined,
)

if TYPE_CHECKING:
    from smrt_diag.smrt.javascript.expressions import LexicalScope

FUNCTION_NODES = ("arrow_function", "function_expression", "function_declaration")
VARIABLE_NODES = ("lexical_declaration", "variable_declaration")

# The scope reads declarations when their names are used, and `mutations` finds assignments.
_PASSED_OVER = (*VARIABLE_NODES, *FUNCTION_NODES, "expression_statement")
_BLOCKS = ("statement_block", "else_clause", "empty_statement")


class Function(JsObject):
    """A function of the file's own. Its body may declare constants, branch and return."""

    def __init__(self, node: Node, scope: "LexicalScope") -> None:
        self._node = node
        self._scope = scope  # where it is declared

    def get(self, key: str) -> Value:
        raise UnknownValueError("a function's property is used", self._node)

    def names(self) -> list[str]:
        raise UnknownValueError("a function is used as data", self._node)

    def call(self, arguments: Sequence[Lazy]) -> Value:
        scope = self._scope.nested(None)
        for position, parameter in enumerate(self._parameters()):
            argument = arguments[position] if position < len(arguments) else lazy_undefined
            scope.declare(parameter, argument)
        body = self._node.child_by_field_name("body") or self._node
        if body.type != "statement_block":  # `a => a + 1`
            return scope.evaluate(body)
        returned = _run(body, scope)
        return returned() if returned else UNDEFINED

    def _parameters(self) -> list[Node]:
        if only := self._node.child_by_field_name("parameter"):  # without parentheses
            return [only]
        return operands(self._node.child_by_field_name("parameters"))


def _run(statement: Node | None, scope: "LexicalScope") -> Lazy | None:
    """Return what a statement returns, or None if control goes on past it."""
    if statement is None or statement.type in _PASSED_OVER:
        return None
    parts = operands(statement)
    with scope.script.step(statement):
        if statement.type == "return_statement":
            return scope.lazy(parts[0] if parts else None)
        if statement.type == "if_statement":
            branch = "consequence" if is_truthy(scope.evaluate(parts[0])) else "alternative"
            return _run(statement.child_by_field_name(branch), scope)
        if statement.type in _BLOCKS:
            return _run_in_order(parts, scope.nested(statement))
        if statement.type == "throw_statement":
            raise UnknownValueError("the script throws an error here")
    raise UnknownValueError(f"a {statement.type.replace('_', ' ')} would have to be run", statement)


def _run_in_order(statements: list[Node], scope: "LexicalScope") -> Lazy | None:
    for statement in statements:
        if returned := _run(statement, scope):
            return returned
    return None
