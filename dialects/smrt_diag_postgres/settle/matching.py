"""Comparing typed trees, with the server's help for constants and simple operators."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from smrt_diag.model import DIFFERENT, SAME, Undecided, Verdict, decided
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.catalog.server import Server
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

Pair = tuple[Term, Term]  # declared, live

REMEDY = "declare it as pg_dump prints it, or compare it by hand"

_WAITING = Undecided("the server has yet to spell it")
_MOMENT = re.compile(r"\W*(now|today|tomorrow|yesterday)\b", re.IGNORECASE)
_DAY = re.compile(r"\d{4,}-\d\d-\d\d(?!.* BC)")
_FRACTION = re.compile(r":\d\d\.\d")
_EARLIEST_DDL = "1996-07-08"  # PostgreSQL is no older


def match_all(session: Server, cases: Sequence[list[Pair] | Verdict]) -> list[Verdict]:
    """Return, for each case, whether any of its pairs is the same. A verdict is passed through.

    Each round compares what it can, and then asks the server for all the spellings that it lacked.
    """
    planner = Planner(session)
    verdicts: list[Verdict] = [_WAITING if isinstance(case, list) else case for case in cases]
    while _WAITING in verdicts:
        matcher = _Matcher(planner)
        for position, case in enumerate(cases):
            if verdicts[position] is _WAITING and isinstance(case, list):
                try:
                    verdicts[position] = _any([matcher.same(*pair) for pair in case])
                except RecursionError:
                    verdicts[position] = Undecided(f"it is nested too deeply; {REMEDY}")
        planner.ask()
    return verdicts


class _Matcher:
    """One pass over the cases, which notes all that the server should spell next."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._known: dict[tuple[int, int], Verdict] = {}

    def same(self, ours: Term, theirs: Term) -> Verdict:
        """Return the verdict on a declared and a live term, which is `_WAITING` for a spelling."""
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
        """Compare a time that is converted to a wider type with a literal of that type.

        The planner leaves a conversion alone that needs the time zone. So the narrow value is
        spelled first, and then read again as the wider type.
        """
        spelled = self._planner.spelling(outline(narrow))
        if not isinstance(spelled, Spelling):
            return _WAITING if spelled is None else DIFFERENT
        value = spelled.text.split("'")[1]  # as in '2024-01-01'::date
        reread = Term(value, (), wide.type, "literal")
        return self._by_spelling(outline(reread), outline(wide))

    def _by_parts(self, ours: Term, theirs: Term) -> Verdict:
        """Compare two terms node by node."""
        if not _same_top(ours, theirs):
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
        """Pair each of our terms with one of theirs, the equal ones first."""
        unmatched, remaining = [], list(theirs)
        for term in ours:
            if term in remaining:
                remaining.remove(term)
            else:
                unmatched.append(term)
        verdicts = []
        for term in unmatched:
            for position, candidate in enumerate(remaining):
                verdict = self.same(term, candidate)
                if verdict is not DIFFERENT:
                    verdicts.append(verdict)
                    del remaining[position]
                    break
            else:
                return DIFFERENT
        return _all(verdicts)

    def _by_spelling(self, ours: Outline, theirs: Outline) -> Verdict:
        """Compare what the server prints for two outlines, and then their hidden parts."""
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


def _same_top(ours: Term, theirs: Term) -> bool:
    """Tell whether two terms are alike, whatever their arguments are."""
    if ours.head != theirs.head or ours.role != theirs.role or len(ours.args) != len(theirs.args):
        return False
    is_leaf = not ours.args
    return not is_leaf or ours.modifier == theirs.modifier


def _same_extension_value(ours: Term, theirs: Term) -> Verdict:
    first, second = (extension_value(term.head, term.type) for term in (ours, theirs))
    if first is None or second is None:
        return Undecided(f"reading a value of {ours.type} would run its own code; {REMEDY}")
    return decided(first == second)


def _all(verdicts: Iterable[Verdict]) -> Verdict:
    """Combine verdicts that must all hold: DIFFERENT wins, then waiting, then undecided."""
    result: Verdict = SAME
    for verdict in verdicts:
        if verdict is DIFFERENT:
            return DIFFERENT
        if verdict is not SAME and result is not _WAITING:
            result = verdict
    return result


def _any(verdicts: Sequence[Verdict]) -> Verdict:
    """Combine verdicts of which one must hold: SAME wins, then waiting, then undecided."""
    if SAME in verdicts:
        return SAME
    if _WAITING in verdicts:
        return _WAITING
    return next((verdict for verdict in verdicts if verdict is not DIFFERENT), DIFFERENT)
