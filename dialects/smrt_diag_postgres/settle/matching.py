"""Comparing typed trees, with the server's help for constants and simple operators."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

from smrt_diag.model import DIFFERENT, SAME, Undecided, Verdict, decided
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.settle.analysis.casts import is_widened_time
from smrt_diag_postgres.settle.analysis.terms import Term
from smrt_diag_postgres.settle.analysis.values import extension_value
from smrt_diag_postgres.settle.planner import (
    Outline,
    Planner,
    Refusal,
    Spelling,
    is_sendable,
    outline,
)

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

Pair = tuple[Term, Term]  # declared, live

REMEDY = "declare it as pg_dump prints it, or compare it by hand"

_WAITING = Undecided("the server has yet to spell it")
_MOMENT = re.compile(r"\W*(now|today|tomorrow|yesterday)\b", re.IGNORECASE)
_DAY = re.compile(r"\d{4,}-\d\d-\d\d(?!.* BC)")
_FRACTION = re.compile(r":\d\d\.\d")
_EARLIEST_DDL = "1996-07-08"  # PostgreSQL is no older


def match_all(session: "PostgresSession", cases: Sequence[list[Pair] | Verdict]) -> list[Verdict]:
    """For each case, say whether any of its pairs is the same."""
    planner = Planner(session)
    verdicts: list[Verdict] = [_WAITING if isinstance(case, list) else case for case in cases]
    while _WAITING in verdicts:
        matcher = _Matcher(planner)
        for i, case in enumerate(cases):
            if verdicts[i] is _WAITING and isinstance(case, list):
                try:
                    verdicts[i] = _any([matcher.same(*pair) for pair in case])
                except RecursionError:
                    verdicts[i] = Undecided(f"it is nested too deeply; {REMEDY}")
        planner.ask()
    return verdicts


class _Matcher:
    """One pass over the cases, which notes all that the server should spell next."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._known: dict[tuple[int, int], Verdict] = {}

    def same(self, ours: Term, theirs: Term) -> Verdict:
        if ours == theirs:
            return SAME
        key = id(ours), id(theirs)
        if key not in self._known:
            self._known[key] = (
                self._compare(ours, theirs) if ours.type is theirs.type else DIFFERENT
            )
        return self._known[key]

    def _compare(self, ours: Term, theirs: Term) -> Verdict:
        if ours.role == theirs.role == "literal":
            if ours.type.category == "D" and _MOMENT.match(ours.head):
                return self._same_moment(ours, theirs)
            if ours.type.verbatim:
                return decided(ours.head == theirs.head)
            if not is_sendable(ours):
                return _same_extension_value(ours, theirs)
        for widened, plain in ((ours, theirs), (theirs, ours)):
            if plain.role == "literal" and is_widened_time(widened):
                return self._same_time(widened.args[0], plain)
        by_parts = self._by_parts(ours, theirs)
        if by_parts is SAME or not (is_sendable(ours) or is_sendable(theirs)):
            return by_parts
        by_spelling = self._by_spelling(outline(ours), outline(theirs))
        return _any([by_parts, by_spelling])

    def _same_moment(self, word: Term, stored: Term) -> Verdict:
        """Compare a word such as 'today', for which the server stores its value when the DDL runs.

        Nothing records when that was, so a day in the past may or may not be right.
        """
        day = _DAY.match(stored.head)
        latest = date.today() + timedelta(days=2)  # 'tomorrow', in any time zone
        is_possible_day = day is not None and _EARLIEST_DDL <= day[0] <= latest.isoformat()
        # Only a clock gives fractions of a second. A time of day has no date before them.
        is_from_clock = "now" in word.head.lower() and _FRACTION.search(stored.head)
        if is_from_clock and (is_possible_day or day is None):
            return SAME
        if not is_possible_day:
            return DIFFERENT
        as_of_now = self._by_spelling(outline(word), outline(stored))
        if as_of_now is not DIFFERENT:
            return as_of_now
        return Undecided(
            f"{quote_string(word.head)} is fixed when the statement runs, and the server keeps no "
            "record of when that was; declare the live constant, or a call such as current_date"
        )

    def _same_time(self, narrow: Term, wide: Term) -> Verdict:
        """The planner leaves a conversion alone that needs the time zone, so reread the value."""
        spelled = self._planner.spelling(outline(narrow))
        if not isinstance(spelled, Spelling):
            return _WAITING if spelled is None else DIFFERENT
        reread = Term(spelled.text.split("'")[1], (), wide.type, "literal")
        return self._by_spelling(outline(reread), outline(wide))

    def _by_parts(self, ours: Term, theirs: Term) -> Verdict:
        alike = (ours.head, ours.role, len(ours.args)) == (
            theirs.head,
            theirs.role,
            len(theirs.args),
        )
        if not alike or (not ours.args and ours.modifier != theirs.modifier):
            verdict: Verdict = DIFFERENT
        elif ours.unordered:
            verdict = self._in_any_order(ours.args, theirs.args)
        else:
            verdict = self._in_order(ours.args, theirs.args)
        if verdict is DIFFERENT and ours.role == theirs.role == "loose":
            return Undecided(f"the server respells the options of a {ours.head}; {REMEDY}")
        return verdict

    def _in_order(self, ours: Sequence[Term], theirs: Sequence[Term]) -> Verdict:
        if len(ours) != len(theirs):
            return DIFFERENT
        return _all(map(self.same, ours, theirs))

    def _in_any_order(self, ours: Sequence[Term], theirs: Sequence[Term]) -> Verdict:
        unmatched, remaining = [], list(theirs)
        for term in ours:
            if term in remaining:
                remaining.remove(term)
            else:
                unmatched.append(term)
        verdicts = []
        for term in unmatched:
            found = ((i, self.same(term, other)) for i, other in enumerate(remaining))
            position, verdict = next(
                (pair for pair in found if pair[1] is not DIFFERENT), (0, DIFFERENT)
            )
            if verdict is DIFFERENT:
                return DIFFERENT
            verdicts.append(verdict)
            del remaining[position]
        return _all(verdicts)

    def _by_spelling(self, ours: Outline, theirs: Outline) -> Verdict:
        if sorted(part.head for part in ours.parts) != sorted(part.head for part in theirs.parts):
            return DIFFERENT
        first, second = self._planner.spelling(ours), self._planner.spelling(theirs)
        if first is None or second is None:
            return _WAITING
        if isinstance(first, Refusal) or isinstance(second, Refusal):
            refusals = [found for found in (first, second) if isinstance(found, Refusal)]
            if all(refusal.is_bad_value for refusal in refusals):
                return DIFFERENT  # a value that the live type refuses is none that it holds
            return Undecided(f"{refusals[0].reason}; {REMEDY}")
        if first.text != second.text:
            return DIFFERENT
        # A part that the planner folded away must be the same too.
        return self._in_order(first.parts, second.parts)


def _same_extension_value(ours: Term, theirs: Term) -> Verdict:
    first, second = (extension_value(term.head, term.type) for term in (ours, theirs))
    if first is None or second is None:
        return Undecided(f"reading a value of {ours.type} would run its own code; {REMEDY}")
    return decided(first == second)


def _all(verdicts: Iterable[Verdict]) -> Verdict:
    doubt: Verdict = SAME
    for verdict in verdicts:
        if verdict is DIFFERENT:
            return DIFFERENT
        if verdict is not SAME and doubt is not _WAITING:
            doubt = verdict
    return doubt


def _any(verdicts: Sequence[Verdict]) -> Verdict:
    if SAME in verdicts:
        return SAME
    if _WAITING in verdicts:
        return _WAITING
    return next((verdict for verdict in verdicts if verdict is not DIFFERENT), DIFFERENT)
