"""Definitions as the server would print them, known well enough to search them for a word."""

import re

from smrt_diag_postgres.boot.doubts import ANY_TEXT

# Strings, and names that are no qualifier and no type. The server prints them as they are.
_KEPT = re.compile(r"""'(?:[^']|'')*'|(?<![\w:"])(?:"[^"]+"|[a-z_][a-z0-9_]*+)(?![."])""")
# What the server may add: casts, and its own spellings of operators and clauses.
_ADDED = """text character varying bpchar numeric integer bigint smallint double precision real
    boolean date timestamp with without time zone interval uuid jsonb regclass name any all array
    and not null true false using btree only"""


class Printed(str):
    """A text that is not NULL, of which the start and some words are known."""

    material: str | None = None  # holds every word that the text can have, if that is known

    @staticmethod
    def of(start: str, sql: str, *, is_whole: bool = True) -> "Printed":
        """Return the text that begins with `start`, and goes on with the server's form of `sql`."""
        text = Printed(start + ANY_TEXT + "".join(word + ANY_TEXT for word in _KEPT.findall(sql)))
        if is_whole:
            text.material = f"{start} {sql} {_ADDED}".lower()
        return text

    def lacks_word_of(self, like_pattern: str) -> bool:
        """Tell whether a LIKE pattern asks for a word that the text cannot have."""
        words = re.findall("[a-z]+", like_pattern.lower())
        return self.material is not None and any(word not in self.material for word in words)
