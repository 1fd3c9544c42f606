"""How s-m-r-t names columns, tables and indexes, and how JavaScript sorts names."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pluralizer import Pluralizer

_CAPITAL = re.compile("(?=[A-Z])")
_WORD_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")

_MAX_NAME_BYTES = 63  # PostgreSQL's limit, which s-m-r-t applies on every engine
_DIGEST_DIGITS = 10
_KEPT_SUFFIXES = ("_unique_idx", "_pkey", "_idx", "_key")
_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3

_COLLATED_ASCII = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789"
_COLLATION_RANKS = {ord(character): rank for rank, character in enumerate(_COLLATED_ASCII)}


@lru_cache(maxsize=4096)
def column_name(field_name: str) -> str:
    """Return `api_u_r_l` for `apiURL`: every capital starts a word."""
    return _CAPITAL.sub("_", field_name).lower().removeprefix("_")


def table_name(class_name: str) -> str:
    """Return `sales_people` for `SalesPerson`, and `apikeys` for `APIKey`."""
    head, separator, last_word = _WORD_BOUNDARY.sub("_", class_name).lower().rpartition("_")
    return head + separator + _pluralizer().plural(last_word)


def collection_name(class_name: str) -> str:
    """Return the label of a class's routes, which knows no irregular plurals."""
    name = class_name.lower()
    if re.search("[^aeiou]y$", name):
        return f"{name[:-1]}ies"
    return name + ("es" if name.endswith(("s", "x", "z", "ch", "sh")) else "s")


def simple_name(reference: str) -> str:
    """Return the class name of `package:Class`."""
    return reference.rpartition(":")[2]


def shorten(name: str) -> str:
    """Fit a generated index or constraint name into 63 bytes, keeping it distinct."""
    encoded = name.encode(errors="replace")
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    digest = _FNV_OFFSET
    for byte in encoded:
        digest = (digest ^ byte) * _FNV_PRIME % 2**64
    suffix = next((kept for kept in _KEPT_SUFFIXES if name.endswith(kept)), "")
    room = _MAX_NAME_BYTES - 1 - _DIGEST_DIGITS - len(suffix)
    head = encoded[:room].decode(errors="ignore").rstrip("_")
    return f"{head}_{f'{digest:016x}'[-_DIGEST_DIGITS:]}{suffix}"


def locale_key(text: str) -> tuple[str, str, str]:
    """Sort as `localeCompare` does: by letters, then accents, then lower case first."""
    letters = accented = text.lower()
    if not text.isascii():
        accented = unicodedata.normalize("NFD", letters)
        letters = "".join(part for part in accented if not unicodedata.combining(part))
    return letters.translate(_COLLATION_RANKS), accented, text.swapcase()


@cache
def _pluralizer() -> "Pluralizer":
    from pluralizer import Pluralizer  # 12 ms that a built manifest never needs

    pluralizer = Pluralizer()  # type: ignore[no-untyped-call]
    pluralizer.add_irregular_rule("canvas", "canvas")  # as the release on npm has it
    return pluralizer
