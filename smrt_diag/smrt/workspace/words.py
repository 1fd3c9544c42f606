"""Matching names against the words that a caller wrote."""

import re

_WORD = re.compile(r"[^\W_]+")
# Where a new word starts in camelCase: unit|Price, HTTP|Server.
_CAMEL_CASE_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PLURAL_ENDINGS = (("ies", "y"), ("es", ""), ("s", ""))  # each with its singular
_SHORTEST_NAME = 3  # in letters; a shorter name, such as `id`, would match by chance
_LONGEST_PHRASE = 5  # in words
_MAX_CHARS = 100_000  # of each text; a longer one mentions nearly everything anyway


def words(text: str) -> list[str]:
    """Split prose or an identifier: `unitPrice_USD` gives unit, price, usd."""
    return _WORD.findall(_CAMEL_CASE_BREAK.sub(" ", text).lower())


def _forms(word: str) -> set[str]:
    """Return a word with whatever its singular may be."""
    forms = {word}
    for plural, singular in _PLURAL_ENDINGS:
        if word.endswith(plural):
            forms.add(word.removesuffix(plural) + singular)
    return forms


class Topic:
    """Some text. It mentions `GiftCard` and `gift_cards` if it says "gift cards" or "giftcard"."""

    def __init__(self, *texts: str | None) -> None:
        written = words("\n".join(text[:_MAX_CHARS] for text in texts if text))
        # Every run of a few words, joined without spaces, so that any spelling of a name is found.
        self._phrases: set[str] = set()
        for start in range(len(written)):
            phrase = ""
            for word in written[start : start + _LONGEST_PHRASE]:
                phrase += word
                self._phrases |= _forms(phrase)

    def mentions(self, name: str | None) -> bool:
        if not name or not self._phrases:
            return False
        phrase = "".join(words(name))
        return len(phrase) >= _SHORTEST_NAME and not self._phrases.isdisjoint(_forms(phrase))
