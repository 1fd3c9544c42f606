"""Parsing, and the text of literals."""

import re
from functools import cache
from itertools import count

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

# The parser reports progress every 100 operations, for which it may take 33 KB of memory.
_MAX_PROGRESS_REPORTS = 10_000  # about 1 MB of ordinary TypeScript
_SURELY_WITHIN_LIMIT = 2**17  # bytes
_CHUNK = 2**12
_TOO_LARGE = b"#too large"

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
    """Return the root of the syntax tree. TypeScript's grammar reads JavaScript too.

    A source that takes too much work gives a tree that holds only an error.
    """
    fits = len(source) <= _SURELY_WITHIN_LIMIT or _is_within_limit(source, jsx)
    return Parser(language(jsx)).parse(source if fits else _TOO_LARGE).root_node


def _is_within_limit(source: bytes, jsx: bool) -> bool:
    """Make a trial, since only a parse from a callback can be stopped, and its tree is slow."""
    reports = count()
    try:
        Parser(language(jsx)).parse(
            lambda offset, _: source[offset : offset + _CHUNK],
            progress_callback=lambda *_: next(reports) > _MAX_PROGRESS_REPORTS,
        )
    except ValueError:
        return False
    return True


def fault_of(root: Node) -> str:
    """Say what is wrong with a file whose tree has an error."""
    return "is too large to parse" if root.text == _TOO_LARGE else "has a syntax error"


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
