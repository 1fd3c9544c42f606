"""Parsing with tree-sitter, and reading the nodes of its trees."""

import re
import sys
from functools import cache
from itertools import count

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

# The parser reports progress every 100 operations, for which it may take 33 KB of memory.
_MAX_PROGRESS_REPORTS = 10_000  # about 1 MB of ordinary TypeScript
_SURELY_WITHIN_LIMIT = 2**17  # bytes
_CHUNK = 2**12
_TOO_LARGE = b"#too large"  # parsed in place of such a source, to get a tree with an error

_ESCAPE = re.compile(
    r"""\\(?:
        u\{(?P<code_point>[0-9a-fA-F]{1,6})\}
        | u(?P<code_unit>[0-9a-fA-F]{4})
        | x(?P<byte>[0-9a-fA-F]{2})
        | (?P<character>\r\n|.)
    )""",
    re.DOTALL | re.VERBOSE,
)
# Any other character stands for itself after a backslash.
_ESCAPED_CHARACTERS = {
    "b": "\b",
    "f": "\f",
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "v": "\v",
    "0": "\0",
    "\n": "",  # the string goes on in the next line
    "\r\n": "",
}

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
    """Return TypeScript's grammar, with or without JSX."""
    grammars = tree_sitter_typescript
    return Language(grammars.language_tsx() if jsx else grammars.language_typescript())


def parse(source: bytes, *, jsx: bool = False) -> Node:
    """Return the root of the syntax tree. TypeScript's grammar reads JavaScript too.

    A source that takes too much work gives a tree that holds only an error.
    """
    fits = len(source) <= _SURELY_WITHIN_LIMIT or _is_within_limit(source, jsx)
    return Parser(language(jsx)).parse(source if fits else _TOO_LARGE).root_node


def _is_within_limit(source: bytes, jsx: bool) -> bool:
    """Say whether a source can be parsed in a bounded amount of work.

    This is a trial, since only a parse from a callback can be stopped, and its tree is slow.
    """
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
    """Return a node's source text, or "" for an absent node."""
    if node is None:
        return ""
    return (node.text or b"").decode(errors="replace")


def line_of(node: Node) -> int:
    """Return the line at which a node starts, counted from 1."""
    return node.start_point[0] + 1


def operands(node: Node | None) -> list[Node]:
    """Return a node's named children, without comments. An absent node has none."""
    if node is None:
        return []
    return [child for child in node.named_children if child.type != "comment"]


def unwrap(node: Node) -> Node:
    """Return the expression inside any parentheses, casts and `await`."""
    while node.type in WRAPPERS and (inner := operands(node)):
        node = inner[WRAPPERS[node.type]]
    return node


def unescape(text: str) -> str:
    """Return what the inside of a string literal stands for."""
    if "\\" not in text:
        return text
    # The way through UTF-16 joins the two halves of a character that is escaped as a pair.
    units = _ESCAPE.sub(_unescaped, text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    if character := escape["character"]:
        return _ESCAPED_CHARACTERS.get(character, character)
    digits = escape["code_point"] or escape["code_unit"] or escape["byte"]
    return chr(min(int(digits, 16), sys.maxunicode))
