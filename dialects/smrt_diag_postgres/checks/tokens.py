"""Cutting stored SQL or PL/pgSQL into tokens, without the cost of loading the parser."""

import re
from collections.abc import Iterator

from smrt_diag.text.sql_tokens import WORD

_LETTER = r"[^\x00-@\[-^`{-\x7f]"  # or "_", or anything beyond ASCII
_IN_COMMENT = r"(?!/\*|\*/)."
# A comment may hold others. One that nests deeper than that is taken to run to the text's end.
_COMMENT = rf"/\*(?:{_IN_COMMENT}|/\*(?:{_IN_COMMENT})*+\*/)*+\*/ | /\*.*"
_TOKEN = rf"""(?sx)
    (?P<comment> --[^\n\r]*+ | {_COMMENT} )
  | (?P<string> [Ee]'(?:[^'\\]|\\.|'')*+'? | (?:[BbNnXx]|[Uu]&)?'(?:[^']|'')*+'?
              | (?P<tag>\$(?:{_LETTER}(?:{_LETTER}|\d)*+)?\$).*?(?:(?P=tag)|\Z) )
  | (?P<parameter> \$\d++ )
  | (?P<number> \.?\d[\w.]*+(?:(?<=[eE])[-+]\d++)? )
  | (?P<name> "(?:[^"]|"")*+"? | {WORD} )
  | (?P<sign> \S )
"""


def tokens(sql: str) -> Iterator[re.Match[str]]:
    """Yield each token. Its `lastgroup` is comment, string, parameter, number, name or sign."""
    return re.finditer(_TOKEN, sql, re.ASCII)
