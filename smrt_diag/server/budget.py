"""Fitting an answer into what an agent can read at once."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from smrt_diag.codes import serving
from smrt_diag.envelope import Envelope
from smrt_diag.errors import DiagError
from smrt_diag.project.budget import bounded

MAX_ANSWER_CHARS = 50_000

_HEADROOM = 0.9
_MAX_RETRIES = 4


class Answer(NamedTuple):
    """An envelope as JSON data, and as the text of that."""

    envelope: dict[str, Any]
    text: str


def as_answer(envelope: Envelope[Any]) -> Answer:
    text = to_json(dict(envelope))
    return Answer(json.loads(text), text)


def to_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()  # a lone surrogate cannot be sent


def within_budget(answer: Answer, again: Callable[[int], Envelope[Any]], limit: int) -> Answer:
    """Ask `again` with lower limits until the page fits; failing that, cut its lists."""
    limit = min(limit, max(_list_lengths(answer.envelope), default=0))
    for _ in range(_MAX_RETRIES):
        if limit <= 1 or not _is_over(answer):
            break
        limit = max(1, int(limit * _HEADROOM * MAX_ANSWER_CHARS / len(answer.text)))
        envelope = again(limit)
        envelope.diagnostics.append(
            serving.PAGE_SHORTENED.diagnostic(f"limit was lowered to {limit}, to fit the page")
        )
        answer = as_answer(envelope)
    return _cut(answer) if _is_over(answer) else answer


def _is_over(answer: Answer) -> bool:
    return len(answer.text) > MAX_ANSWER_CHARS


def _list_lengths(value: object) -> Iterator[int]:
    if isinstance(value, list):
        yield len(value)
    elif isinstance(value, dict):
        for part in value.values():
            yield from _list_lengths(part)


def _cut(answer: Answer) -> Answer:
    envelope = bounded(answer.envelope)
    omitted = ", ".join(f"{n} of {path}" for path, n in envelope.pop("truncated", {}).items())
    envelope["diagnostics"].append(serving.ANSWER_CUT.diagnostic(f"left out: {omitted}"))
    answer = Answer(envelope, to_json(envelope))
    if _is_over(answer):
        raise DiagError(
            f"the answer is over {MAX_ANSWER_CHARS} characters", serving.ANSWER_TOO_LARGE
        )
    return answer
