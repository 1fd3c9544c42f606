"""Looking a code up, or searching the codes and the gaps by words."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TypeVar

from smrt_diag.about.gaps import GAPS
from smrt_diag.about.results import CodeRecord, Explanation, GapRecord
from smrt_diag.codes import codes_by_area
from smrt_diag.connection.provenance import STATIC

R = TypeVar("R", bound=Mapping[str, object])

_MAX_QUERY_LENGTH = 200
_FILLER = {"a", "an", "are", "do", "does", "is", "it", "my", "of", "the", "to", "what", "why"}
_NAME_WEIGHT = 3
_NEAR_ENOUGH = 0.85


def search(query: str, limit: int) -> Explanation:
    query = query[:_MAX_QUERY_LENGTH]
    areas = codes_by_area()
    codes = [
        CodeRecord(
            code=c.name, area=area, severity=c.severity, meaning=c.meaning, nextStep=c.next_step
        )
        for area, members in areas.items()
        for c in members
    ]
    gaps = [GapRecord(subject=g.subject, detail=g.detail, instead=g.instead) for g in GAPS]
    answer: Explanation = {"provenance": STATIC, "codes": [], "notChecked": [], "truncated": False}
    if not query.strip():
        index = {area: [code.name for code in members] for area, members in areas.items()}
        return {**answer, "notChecked": gaps, "index": index}
    by_spelling = {_spelling(record["code"]): record for record in codes}
    if exact := by_spelling.get(_spelling(query)):
        return {**answer, "codes": [exact]}
    near = [
        by_spelling[s] for s in get_close_matches(_spelling(query), by_spelling, 1, _NEAR_ENOUGH)
    ]
    found = near + [record for record in _ranked(codes, "code", query) if record not in near]
    return {
        **answer,
        "codes": found[:limit],
        "notChecked": gaps if _spelling(query) == "notchecked" else _ranked(gaps, "subject", query),
        "truncated": len(found) > limit,
    }


def _ranked(records: Sequence[R], name_key: str, query: str) -> list[R]:
    wanted = _words(query)

    def score(record: R) -> int:
        in_name = wanted & _words(str(record[name_key]))
        anywhere = wanted & _words(" ".join(map(str, record.values())))
        return _NAME_WEIGHT * len(in_name) + len(anywhere)

    return sorted(filter(score, records), key=score, reverse=True)


def _words(text: str) -> set[str]:
    words = set(re.findall(r"[^\W_]+", text.lower())) - _FILLER
    return {re.sub(r"(?<=\w{3})(?:e?s|ed?|ing|e)$", "", word) for word in words}


def _spelling(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())
