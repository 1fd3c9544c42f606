"""Matching names against the words that a caller wrote."""

import re

_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SHORTEST_NAME = 3
_LONGEST_PHRASE = 5
_MAX_CHARS = 100_000  # of each text; a longer one mentions nearly everything anyway


def words(text: str) -> list[str]:
    """Split prose or an identifier: `unitPrice_USD` gives unit, price, usd."""
    return _WORD.findall(_HUMP.sub(" ", text).lower())


def _forms(word: str) -> set[str]:
    """Return a word with whatever its singular may be."""
    endings = (("ies", "y"), ("es", ""), ("s", ""))
    return {word, *(word.removesuffix(old) + new for old, new in endings if word.endswith(old))}


class Topic:
    """Some text. It mentions `GiftCard` and `gift_cards` if it says "gift cards" or "giftcard"."""

    def __init__(self, *texts: str | None) -> None:
        found = words("\n".join(text[:_MAX_CHARS] for text in texts if text))
        self._phrases = {
            form
            for start in range(len(found))
            for length in range(1, _LONGEST_PHRASE + 1)
            for form in _forms("".join(found[start : start + length]))
        }

    def mentions(self, name: str | None) -> bool:
        joined = "".join(words(name)) if name and self._phrases else ""
        return len(joined) >= _SHORTEST_NAME and not self._phrases.isdisjoint(_forms(joined))
