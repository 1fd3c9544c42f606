"""Reading the literals that the server may not be asked to spell, as that could run user code."""

import re
from collections.abc import Callable, Hashable

from smrt_diag_postgres.settle.analysis.terms import Type

_QUOTED = r'"(?:[^"\\]|\\.|"")*+"'
_ROW_FIELD = re.compile(rf'((?:{_QUOTED}|\\.|[^",)\\])*+)[,)]', re.DOTALL)
_QUOTING = re.compile(rf"({_QUOTED})|\\(.)", re.DOTALL)
_ESCAPE = re.compile(r'\\(.)|"(")', re.DOTALL)
_HSTORE_PAIR = re.compile(
    rf"({_QUOTED}|(?:\\.|[^\s=])++)\s*+=>\s*+({_QUOTED}|(?:\\.|[^\s,])++)\s*+,?", re.DOTALL
)
_LQUERY_FLAGS = re.compile(r"[%@*]{2,}")


def row_fields(text: str) -> list[str | None]:
    """Split the literal of a composite type. None is a NULL field."""
    return [_unquoted(field) if field else None for field in _ROW_FIELD.findall(text.strip()[1:])]


def extension_value(text: str, of_type: Type) -> Hashable:
    """Return what a literal of a well-known extension's type means, or else None."""
    read = _READERS.get(of_type.name.name) if of_type.kind == "b" else None
    try:
        return read(text) if read else None
    except ValueError:
        return None


def _unquoted(text: str) -> str:
    return _QUOTING.sub(lambda part: part[2] or _ESCAPE.sub(r"\1\2", part[1][1:-1]), text)


def _hstore(text: str) -> Hashable:
    pairs = _HSTORE_PAIR.findall(text)
    values = {_unquoted(k): None if v.upper() == "NULL" else _unquoted(v) for k, v in pairs}
    if len(values) < len(pairs):
        raise ValueError("which of two equal keys is kept is not defined")
    return frozenset(values.items())


def _lquery(text: str) -> Hashable:
    if "{" in text:
        raise ValueError("the server respells a count")
    return _LQUERY_FLAGS.sub(lambda flags: "".join(sorted(flags[0])), text)


_READERS: dict[str, Callable[[str], Hashable]] = {
    "hstore": _hstore,
    "lquery": _lquery,
    "ltree": str,
}
