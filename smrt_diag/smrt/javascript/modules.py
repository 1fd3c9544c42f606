"""What a file's statements import and export."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import operands, text_of


class Import(NamedTuple):
    local: str
    specifier: str
    exported: str  # a name, "default" or "*"


def imported_names(statement: Node) -> Iterator[Import]:
    specifier = text_of(statement.child_by_field_name("source"))[1:-1]
    for clause in operands(statement):
        for part in operands(clause) if clause.type == "import_clause" else ():
            if part.type == "identifier":
                yield Import(text_of(part), specifier, "default")
            elif part.type == "namespace_import":
                yield Import(text_of(part.named_children[-1]), specifier, "*")
            else:
                for entry in operands(part):
                    name = text_of(entry.child_by_field_name("name"))
                    alias = text_of(entry.child_by_field_name("alias"))
                    yield Import(alias or name, specifier, name)


def default_exported(statement: Node) -> Node | None:
    """Return the expression of `export default x`, `export = x` or `export { x as default }`."""
    if statement.type != "export_statement" or statement.child_by_field_name("source"):
        return None
    if {"default", "="} & {child.type for child in statement.children}:
        return operands(statement)[-1]
    for clause in operands(statement):
        for entry in operands(clause):
            if text_of(entry.child_by_field_name("alias")) == "default":
                return entry.child_by_field_name("name")
    return None


def assigned_to_exports(statement: Node) -> Node | None:
    """Return the expression of `module.exports = x`."""
    for expression in operands(statement) if statement.type == "expression_statement" else ():
        if text_of(expression.child_by_field_name("left")) == "module.exports":
            return expression.child_by_field_name("right")
    return None
