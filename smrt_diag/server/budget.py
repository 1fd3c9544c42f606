"""Fitting an answer into what an agent can read at once."""

import json
from collections.abc import Callable, Iterator
from itertools import accumulate, zip_longest
from typing import Any, NamedTuple

from smrt_diag.codes import Diagnostic, serving
from smrt_diag.envelope import Envelope
from smrt_diag.errors import DiagError

MAX_ANSWER_CHARS = 50_000

_ROOM = MAX_ANSWER_CHARS - 1_500  # the rest is for saying what was left out
_AIM = _ROOM - 1_000  # a shorter page gains a cursor
_SHORT_LIST_CHARS = 8_000
_PART_CHARS = (24_000, 12_000, 4_000, 1_000)
_MOST_NAMED = 10


class Answer(NamedTuple):
    """An envelope as JSON data, and as the text of that."""

    envelope: dict[str, Any]
    text: str


def as_answer(envelope: Envelope[Any] | dict[str, Any]) -> Answer:
    text = to_json(dict(envelope))
    return Answer(json.loads(text), text)


def to_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()  # a lone surrogate cannot be sent


def within_budget(answer: Answer, again: Callable[[int], Envelope[Any]], limit: int) -> Answer:
    """Ask `again` with a lower limit until the page fits, and cut only what that cannot shorten.

    No list is cut below the page's limit, so a cursor never passes over an entry.
    A `limit` of 0 means that the tool has no pages.
    """
    if len(answer.text) <= MAX_ANSWER_CHARS:
        return answer
    envelope, omitted = answer.envelope, list[str]()
    notes: list[Diagnostic] = []
    while limit > 1 and not _fits(envelope):
        limit = min(_entries_that_fit(envelope), limit - 1)
        envelope = as_answer(again(limit)).envelope
        notes = [
            serving.PAGE_SHORTENED.diagnostic(f"limit was lowered to {limit}, to fit the page")
        ]
        omitted = _cut_lists(envelope, limit)
    omitted += _cut_lists(envelope, _entries_that_fit(envelope))
    for most in _PART_CHARS:
        if not _fits(envelope):
            envelope["data"] = _thinned(envelope["data"], most, "data", omitted)
    if omitted:
        notes.append(serving.ANSWER_CUT.diagnostic(f"left out: {', '.join(omitted[:_MOST_NAMED])}"))
    answer = as_answer(envelope | {"diagnostics": envelope["diagnostics"] + notes})
    if len(answer.text) > MAX_ANSWER_CHARS:
        raise DiagError(
            f"the answer is over {MAX_ANSWER_CHARS} characters", serving.ANSWER_TOO_LARGE
        )
    return answer


def _size(value: object) -> int:
    return len(to_json(value)) + 1


def _fits(envelope: dict[str, Any]) -> bool:
    return _size(envelope) <= _ROOM


def _long_lists(value: object, path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield the lists that are worth cutting and lie in no other list."""
    if isinstance(value, list) and _size(value) > _SHORT_LIST_CHARS:
        yield path, value
    elif isinstance(value, dict):
        for key, part in value.items():
            yield from _long_lists(part, f"{path}.{key}".lstrip("."))


def _entries_that_fit(envelope: dict[str, Any]) -> int:
    """Return how many entries each list may keep, which is at least one."""
    sizes = [map(_size, entries) for _, entries in _long_lists(envelope)]
    steps = [sum(step) for step in zip_longest(*sizes, fillvalue=0)]
    return _count_within(steps, _AIM - _size(envelope) + sum(steps))


def _count_within(sizes: list[int], room: int) -> int:
    return max(1, sum(total <= room for total in accumulate(sizes)))


def _cut_lists(envelope: dict[str, Any], keep: int) -> list[str]:
    omitted = []
    for path, entries in () if _fits(envelope) else _long_lists(envelope):
        if len(entries) > keep:
            omitted.append(f"{len(entries) - keep} of {path}")
            del entries[keep:]
    return omitted


def _thinned(value: Any, most: int, path: str, omitted: list[str]) -> Any:
    """Shorten the lists inside one entry. A long text goes whole: half of it could be run."""
    if _size(value) <= most:
        return value
    if isinstance(value, dict):
        return {key: _thinned(part, most, f"{path}.{key}", omitted) for key, part in value.items()}
    if isinstance(value, list):
        keep = _count_within(list(map(_size, value)), most)
        omitted += [f"{len(value) - keep} of {path}"] if keep < len(value) else []
        return [_thinned(part, most, f"{path}[]", omitted) for part in value[:keep]]
    omitted.append(path)
    return "(left out: too long)"
