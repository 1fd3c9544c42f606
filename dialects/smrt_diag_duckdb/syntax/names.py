"""DuckDB's lexical rules, and the names in its SQL."""

import re
from collections.abc import Iterable, Iterator

from smrt_diag.model import Name, ObjectKey, ObjectKind
from smrt_diag.text.sql_tokens import (
    QUOTED,
    WORD,
    Lexer,
    compile_pattern,
    double_quoted,
    fold_ascii,
    unquote,
)

DEFAULT_SCHEMA = "main"
_RESERVED_CATALOGS = ("main", "temp", "system")
_COMMENT_DEPTH = 8


def _block_comment(depth: int) -> str:
    """Return a pattern for a comment in which others nest up to `depth` deep."""
    inner = f"|{_block_comment(depth - 1)}" if depth else ""
    return rf"/\*(?:[^*/]++{inner}|(?!\*/).)*+(?:\*/|\Z)"


# The splitter meets an E'' string at its quote, the tokenizer at its letter.
_ESCAPE_STRING = r"(?:(?<!\w)[eE]|(?<=(?<!\w)[eE]))(?:'(?:[^'\\]++|\\.)*+')++"
_TAG = r"\$[A-Za-z_]\w*+\$"
_DOLLAR_STRING = rf"(?<![\w$])(?:\$\$.*?\$\$|{_TAG}.*?{_TAG})"

LEXER = Lexer(
    quoted=f"{_ESCAPE_STRING}|{QUOTED}|{_DOLLAR_STRING}",
    openers="'\"$",
    comment=rf"--[^\n]*+|{_block_comment(_COMMENT_DEPTH)}",
)
_IDENTIFIER = compile_pattern(rf'{WORD}|(?:"[^"]*+")++')
_PARENTHESISED = re.compile(r"\((.*)\)", re.DOTALL)


def quote(*parts: str) -> str:
    """Return the parts of a name as SQL, each in quotes."""
    return ".".join(map(double_quoted, parts))


def catalog_of_file(file_name: str) -> str:
    """Return what DuckDB calls the database in a file."""
    name = file_name.lstrip(".").partition(".")[0]
    return f"{name}_db" if name in _RESERVED_CATALOGS else name


def table_key(name: Name) -> Name:
    """Return the name under which `Schema.tables` holds a table."""
    return Name(fold_ascii(name.schema), fold_ascii(name.name))


def object_key(kind: ObjectKind, name: Name, detail: str = "") -> ObjectKey:
    """Return the key under which `Schema.objects` holds an object."""
    return ObjectKey(kind, table_key(name), fold_ascii(detail))


def is_identifier(text: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(text))


def dotted_name(tokens: list[str], start: int = 0) -> tuple[list[str], int]:
    """Return the parts of the name at `start`, and the position after it."""
    end = start + 1
    while tokens[end : end + 1] == ["."]:
        end += 2
    return [unquote(token) for token in tokens[start:end:2]], end


def mentioned_names(sql: str) -> set[str]:
    """Return the folded words and quoted names in some SQL."""
    return {fold_ascii(unquote(token)) for token in LEXER.tokens(sql) if is_identifier(token)}


def first_offset(sql: str, *wanted: str) -> int:
    """Return where the first of these tokens starts, in a text that is known to hold one."""
    return next(start for start, end in LEXER.token_spans(sql) if sql[start:end] in wanted)


def table_items(sql: str) -> list[list[str]]:
    """Return the tokens of each column and constraint in a CREATE TABLE statement."""
    items, _ = LEXER.list_items(sql, first_offset(sql, "("))
    return [LEXER.tokens(item) for item in items]


def with_depths(tokens: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Yield each token with the number of parentheses that are open after it."""
    depth = 0
    for token in tokens:
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
        yield token, depth


def without_parentheses(expression: str) -> str:
    """Remove the parentheses that enclose a whole expression. Those of `(a) + (b)` do not."""
    while found := _PARENTHESISED.fullmatch(expression):
        if any(depth < 0 for _, depth in with_depths(LEXER.tokens(found[1]))):
            break
        expression = found[1]
    return expression
