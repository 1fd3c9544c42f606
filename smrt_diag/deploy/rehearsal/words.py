"""A run of a statement's tokens, which can be cut at keywords outside parentheses."""

from collections.abc import Iterator, Sequence
from typing import Self

from smrt_diag.text.sql_tokens import Lexer, fold_ascii, unquote

_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


class Words:
    """As text it is the SQL again, without its comments. The engine has accepted its syntax."""

    def __init__(self, pairs: Sequence[tuple[str, str]]) -> None:
        self._pairs = pairs  # each token, after the gap that precedes it
        self.folded = [fold_ascii(token) for _, token in pairs]

    @classmethod
    def of(cls, lexer: Lexer, sql: str) -> Self:
        return cls(lexer.spaced_tokens(sql))

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, span: slice) -> "Words":
        return Words(self._pairs[span])

    def __str__(self) -> str:
        return "".join(f" {token}" if gap else token for gap, token in self._pairs).lstrip()

    def word(self, position: int) -> str:
        """Return a token in lower case, or nothing if there is none at that position."""
        return self.folded[position] if 0 <= position < len(self) else ""

    def starts(self, *words: str) -> bool:
        return tuple(self.folded[: len(words)]) == words

    def after(self, *words: str) -> "Words":
        """Return the rest after these words if it starts with them, and else all."""
        return self[len(words) :] if self.starts(*words) else self

    def names(self) -> set[str]:
        """Return all that could be a name, folded."""
        return {unquote(word) for word in self.folded if not word.startswith("'")}

    def leading_name(self) -> tuple[list[str], "Words"]:
        """Return the folded parts of the dotted name at the start, and the rest."""
        end = 1
        while self.word(end) == ".":
            end += 2
        return [unquote(word) for word in self.folded[:end:2]], self[end:]

    def group(self) -> tuple["Words", "Words"]:
        """Return what is inside the parentheses at the start, and what follows them."""
        end = next((at for at in self._outer_positions() if at > 0), len(self))
        return self[1:end], self[end + 1 :]

    def find(self, *keywords: str) -> int:
        """Return where the first of these stands outside parentheses, or else the length."""
        for at in self._outer_positions():
            is_operator = self.word(at) == "from" and self.word(at - 1) == "distinct"
            if self.folded[at] in keywords and not is_operator:
                return at
        return len(self)

    def cut(self, *keywords: str) -> tuple["Words", "Words"]:
        """Return what precedes the first of these, and the rest from it on."""
        at = self.find(*keywords)
        return self[:at], self[at:]

    def items(self) -> list["Words"]:
        """Split at the commas outside parentheses."""
        commas = [at for at in self._outer_positions() if self.folded[at] == ","]
        starts, ends = [0, *(at + 1 for at in commas)], [*commas, len(self)]
        return [self[start:end] for start, end in zip(starts, ends, strict=True)]

    def without(self, positions: set[int]) -> "Words":
        """Leave out some tokens. A space takes their place."""
        return Words(
            [
                (" " if at - 1 in positions else gap, token)
                for at, (gap, token) in enumerate(self._pairs)
                if at not in positions
            ]
        )

    def _outer_positions(self) -> Iterator[int]:
        """Yield the positions outside parentheses, and those of the outermost parentheses."""
        depth = 0
        for at, word in enumerate(self.folded):
            if word in _CLOSING:
                depth -= 1
            if depth == 0:
                yield at
            if word in _OPENING:
                depth += 1
