"""Checks that still hold the casts which a column's former type called for."""

import re
from collections import Counter

from smrt_diag.model import DIFFERENT, SAME, Undecided, Verdict
from smrt_diag_postgres.settle.analysis.casts import CAST, without_casts
from smrt_diag_postgres.settle.analysis.terms import Term

_Casts = Counter[tuple[str, str]]  # by source and target type

_NUMBER = "N"  # the server's category of numeric types, which stands for any of them as a source
_SMALL_INTEGERS = ("int2", "int4")
_CITEXT_TO_TEXT = ("citext", "text")
_ORDER_KEEPING_CASTS = {(_NUMBER, "numeric"), (_NUMBER, "float8")}
# The casts that a change of a column's type can leave behind in a check.
_LEFTOVER_CASTS = {*_ORDER_KEEPING_CASTS, (_NUMBER, "float4"), _CITEXT_TO_TEXT}
# What such a cast is sure to change: a quotient's rounding, or whether a word equals its capitals.
_DEPENDS_ON_TYPE = re.compile(r" / |::text (?:=|<>) [\w (\[]*'[^']*[^\W\d_][^']*'::")
_EMPTINESS = re.compile(r"::text (?:=|<>) ''::")
_COMPUTES = re.compile(r" [-+*%^] |\w\(")


def same_after_conversion(ours: Term, theirs: Term, live_text: str) -> Verdict:
    """Judge a declared check against a live one that may hold leftover casts.

    DIFFERENT means only that such casts do not explain the difference.
    """
    declared, live = _casts(ours), _casts(theirs)
    only_live = live - declared
    differing = {*only_live, *(declared - live)}
    has_only_leftovers = bool(only_live) and differing <= _LEFTOVER_CASTS
    if not has_only_leftovers or _DEPENDS_ON_TYPE.search(live_text):
        return DIFFERENT
    if _shape(without_casts(ours)) != _shape(without_casts(theirs)):
        return DIFFERENT
    if differing <= _ORDER_KEEPING_CASTS and not _COMPUTES.search(live_text):
        return SAME  # the numbers are only compared
    only_tests_emptiness = live[_CITEXT_TO_TEXT] == len(_EMPTINESS.findall(live_text))
    if differing == {_CITEXT_TO_TEXT} and only_tests_emptiness:
        return SAME  # the empty string has no case
    return Undecided(
        "the live check casts a column, as after a change of its type, which may or may not "
        "change the outcome; create the check anew, or declare it as pg_dump prints it"
    )


def _shape(term: Term) -> tuple[object, ...]:
    """Return a term's heads, without whether operands may swap: that is known of built-ins only."""
    return term.head, *map(_shape, term.args)


def _casts(term: Term) -> _Casts:
    """Count the casts in a term that could change a value."""
    found = sum(map(_casts, term.args), _Casts())
    if term.args and term.head.startswith(CAST):
        source, target = term.args[0].type.base, term.type.name.name + term.modifier
        keeps_value = target == source.name.name or (
            target == "int8" and source.name.name in _SMALL_INTEGERS
        )
        if not keeps_value:
            found[_NUMBER if source.category == _NUMBER else source.name.name, target] += 1
    return found
