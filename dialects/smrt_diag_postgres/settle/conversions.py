"""Checks that still hold the casts which a column's former type called for."""

import re
from collections import Counter

from smrt_diag.model import DIFFERENT, SAME, Undecided, Verdict
from smrt_diag_postgres.settle.analysis.casts import CAST, without_casts
from smrt_diag_postgres.settle.analysis.terms import Term

_Casts = Counter[tuple[str, str]]  # by source and target; any number is "N" as a source

_SMALL = ("int2", "int4")
_CASELESS = ("citext", "text")
_KEEPING_ORDER = {("N", "numeric"), ("N", "float8")}
_LEFTOVERS = {*_KEEPING_ORDER, ("N", "float4"), _CASELESS}
# A quotient's rounding, and whether a word equals its capitals.
_DEPENDS_ON_TYPE = re.compile(r" / |::text (?:=|<>) [\w (\[]*'[^']*[^\W\d_][^']*'::")
_EMPTINESS = re.compile(r"::text (?:=|<>) ''::")
_COMPUTES = re.compile(r" [-+*%^] |\w\(")


def same_after_conversion(ours: Term, theirs: Term, live_text: str) -> Verdict:
    """Judge a check that differs from the declared one by such casts alone."""
    declared, live = _casts(ours), _casts(theirs)
    differing = {*(live - declared), *(declared - live)}
    if not live - declared or differing - _LEFTOVERS or _DEPENDS_ON_TYPE.search(live_text):
        return DIFFERENT
    if _shape(without_casts(ours)) != _shape(without_casts(theirs)):
        return DIFFERENT
    if differing <= _KEEPING_ORDER and not _COMPUTES.search(live_text):
        return SAME
    if differing == {_CASELESS} and live[_CASELESS] == len(_EMPTINESS.findall(live_text)):
        return SAME
    return Undecided(
        "the live check casts a column, as after a change of its type, which may or may not "
        "change the outcome; create the check anew, or declare it as pg_dump prints it"
    )


def _shape(term: Term) -> tuple[object, ...]:
    """Leave out whether operands may swap, which is known of built-in operators only."""
    return term.head, *map(_shape, term.args)


def _casts(term: Term) -> _Casts:
    found = sum(map(_casts, term.args), _Casts())
    if term.args and term.head.startswith(CAST):
        source, target = term.args[0].type.base, term.type.name.name + term.modifier
        keeps_value = target == source.name.name or (
            target == "int8" and source.name.name in _SMALL
        )
        if not keeps_value:
            found["N" if source.category == "N" else source.name.name, target] += 1
    return found
