"""What a file's statements import and export."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import operands, text_of


class Import(NamedTuple):
    """One name of `import { exported as local } from 'specifier'`."""

    local: str
    specifier: str
    exported: str  # a name, "default" or "*"


def imported_names(statement: Node) -> Iterator[Import]:
    """Yield the names that an `import` statement brings in."""
    specifier = text_of(statement.child_by_field_name("source"))[1:-1]
    for clause in operands(statement):
        if clause.type != "import_clause":
            continue
        for part in operands(clause):
            if part.type == "identifier":  # `import a`
                yield Import(text_of(part), specifier, "default")
            elif part.type == "namespace_import":  # `import * as a`
                yield Import(text_of(part.named_children[-1]), specifier, "*")
            else:  # `import { a, b as c }`
                for entry in operands(part):
                    name = text_of(entry.child_by_field_name("name"))
                    alias = text_of(entry.child_by_field_name("alias"))
                    yield Import(alias or name, specifier, name)


def default_exported(statement: Node) -> Node | None:
    """Return the expression of `export default x`, `export = x` or `export { x as default }`."""
    if statement.type != "export_statement" or statement.child_by_field_name("source"):
        return None
    if any(child.type in ("default", "=") for child in statement.children):
        return operands(statement)[-1]
    for clause in operands(statement):
        for entry in operands(clause):
            if text_of(entry.child_by_field_name("alias")) == "default":
                return entry.child_by_field_name("name")
    return None


def assigned_to_exports(statement: Node) -> Node | None:
    """Return the expression of `module.exports = x`."""
    if statement.type != "expression_statement":
        return None
    for expression in operands(statement):
        if text_of(expression.child_by_field_name("left")) == "module.exports":
            return expression.child_by_field_name("right")
    return None
