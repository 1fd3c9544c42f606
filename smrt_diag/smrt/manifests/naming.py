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
_FNV_OFFSET = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3

# What `localeCompare` sorts before the letters, in its order.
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
    if name.endswith(("s", "x", "z", "ch", "sh")):
        return f"{name}es"
    return f"{name}s"


def simple_name(reference: str) -> str:
    """Return the class name of `package:Class`."""
    return reference.rpartition(":")[2]


def shorten(name: str) -> str:
    """Fit a generated index or constraint name into 63 bytes, as s-m-r-t does.

    A longer one becomes `<start>_<digest of the whole name><suffix>`.
    """
    encoded = name.encode(errors="replace")
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    digest = f"{_fnv1a(encoded):016x}"[-_DIGEST_DIGITS:]
    suffix = next((kept for kept in _KEPT_SUFFIXES if name.endswith(kept)), "")
    tail = f"_{digest}{suffix}"
    head = encoded[: _MAX_NAME_BYTES - len(tail)].decode(errors="ignore")
    return head.rstrip("_") + tail


def locale_key(text: str) -> tuple[str, str, str]:
    """Return a sort key like `localeCompare`: by letters, then accents, then lower case first."""
    if text.isascii():
        letters = with_accents = text.lower()
    else:
        with_accents = unicodedata.normalize("NFD", text.lower())
        letters = "".join(part for part in with_accents if not unicodedata.combining(part))
    return letters.translate(_COLLATION_RANKS), with_accents, text.swapcase()


def _fnv1a(data: bytes) -> int:
    """Return the 64-bit FNV-1a hash."""
    digest = _FNV_OFFSET
    for byte in data:
        digest = (digest ^ byte) * _FNV_PRIME % 2**64
    return digest


@cache
def _pluralizer() -> "Pluralizer":
    from pluralizer import Pluralizer  # 12 ms that a built manifest never needs

    pluralizer = Pluralizer()  # type: ignore[no-untyped-call]
    pluralizer.add_irregular_rule("canvas", "canvas")  # as the release on npm has it
    return pluralizer
