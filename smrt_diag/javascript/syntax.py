"""Parsing, and the text of literals."""

import re
from functools import cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

_ESCAPE = re.compile(
    r"\\(?:u\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(\r\n|.))", re.S
)
_ESCAPED = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True)) | {"\n": "", "\r\n": ""}

# Nodes that only wrap an expression, and which of their operands it is.
WRAPPERS = {
    "parenthesized_expression": 0,
    "as_expression": 0,
    "satisfies_expression": 0,
    "non_null_expression": 0,
    "await_expression": 0,
    "type_assertion": -1,
}


@cache
def language(jsx: bool = False) -> Language:
    grammars = tree_sitter_typescript
    return Language(grammars.language_tsx() if jsx else grammars.language_typescript())


def parse(source: bytes, *, jsx: bool = False) -> Node:
    """Return the root of the syntax tree. TypeScript's grammar reads JavaScript too."""
    return Parser(language(jsx)).parse(source).root_node


def first_error(root: Node) -> Node | None:
    """Return where the first syntax error is, if there is one."""
    if not root.has_error:
        return None
    node = root
    while faulty := next((child for child in node.children if child.has_error), None):
        node = faulty
    return node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def operands(node: Node | None) -> list[Node]:
    """Return a node's named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def unwrap(node: Node) -> Node:
    """Return the expression inside any parentheses, casts and `await`."""
    while node.type in WRAPPERS and (inner := operands(node)):
        node = inner[WRAPPERS[node.type]]
    return node


def unescape(text: str) -> str:
    """Return what the inside of a string literal stands for."""
    if "\\" not in text:
        return text
    units = _ESCAPE.sub(_unescaped, text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    if escape[4] is not None:
        return _ESCAPED.get(escape[4], escape[4])
    return chr(min(int(escape[1] or escape[2] or escape[3], 16), 0x10FFFF))
