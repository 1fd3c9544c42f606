"""Cutting stored SQL or PL/pgSQL into tokens, without the cost of loading the parser."""

import re
from collections.abc import Iterator

from smrt_diag.text.sql_tokens import WORD

_LETTER = r"[^\x00-@\[-^`{-\x7f]"  # or "_", or anything beyond ASCII
# A comment that holds another runs to the last end in the text, which covers any nesting.
_TOKEN = rf"""(?sx)
    (?P<comment> --[^\n\r]*+ | /\*(?:(?!/\*).)*?\*/ | /\*.*\*/ | /\*.* )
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
