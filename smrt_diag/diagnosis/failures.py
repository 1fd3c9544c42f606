"""Failed background work, grouped by the kind of error, for any queue."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Finding, Harm
from smrt_diag.diagnosis.complaints import complaint_in
from smrt_diag.redact import scrub_error
from smrt_diag.rows.values import DAY, ago, first_line, iso_time
from smrt_diag.text.wording import count, counted, with_rest

_MOST_FINDINGS = 10
# What differs between two occurrences of one error; what a group matches is kept.
_VARYING = "|".join(
    (
        r"((?:status|code|http|error)\W{1,2}\d{3})\b",  # 401 and 429 are different errors
        r"""(\b(?:column|constraint|index|module|reading|relation|table) ["'][^"']{0,200}.)""",
        r"""(?<= )(?<!, )(?<!": )(?:"[^"]{0,200}"|'[^']{0,200}')""",  # a value, unless in JSON
        r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
        r"\b(?=[a-z]{0,40}\d)[0-9a-z]{16,}\b|\b(?=[a-f]{0,40}\d)[0-9a-f]{6,}\b",
        r"\b\d\w*",  # but not within a name, such as orders_v2
        r"[\w.+-]{1,64}@[\w-]+\.[\w.-]+",
        r"(?<=\w#)[\w-]+",  # Class#id
        r"(?<=://)([^/\s]{1,255})\S*",  # a URL, apart from its host
        r"\b(?:mon|tue|wed|thu|fri|sat|sun),? (?:\d\d? )?[a-z]{3}(?= \d)",
    )
)


class Work(NamedTuple):
    """A kind of row that can fail, with the codes of its findings."""

    noun: str
    failing: Code
    failed_earlier: Code
    retrying: Code | None = None


class FailureGroup:
    """Rows that failed with one kind of error."""

    def __init__(self, work: Work, text: str) -> None:
        self.work = work
        self.text = text  # the newest stored error, unscrubbed: only to compare with
        self.failed = 0
        self.retrying = 0
        self.subjects: Counter[str] = Counter()  # what the rows were doing
        self.times: list[float] = []  # the first and the last, as far as they are known
        self.is_varied = False  # whether the errors' first lines differ

    @property
    def total(self) -> int:
        return self.failed + self.retrying

    @property
    def error(self) -> str:
        return scrub_error(self.text)

    @property
    def outcome(self) -> str:
        """Such as "2 jobs failed"."""
        noun = self.work.noun
        if not self.failed:
            return f"{counted(self.retrying, noun, 'is', 'are')} being retried"
        retrying = f" ({self.retrying:,} more being retried)" if self.retrying else ""
        return f"{count(self.failed, noun)} failed{retrying}"

    def absorb(self, other: "FailureGroup") -> None:
        self.failed += other.failed
        self.retrying += other.retrying
        self.subjects.update(other.subjects)
        self.is_varied |= other.is_varied or first_line(self.text) != first_line(other.text)
        times = self.times + other.times
        self.times = [min(times), max(times)] if times else []

    def code(self, now: float) -> Code:
        if self.work.retrying and not self.failed:
            return self.work.retrying
        is_old = self.times and max(self.times) < now - DAY
        return self.work.failed_earlier if is_old else self.work.failing

    def evidence(self) -> dict[str, Any]:
        commonest = self.subjects.most_common(EXAMPLES)
        return {
            "kind": self.work.noun,
            "error": self.error,
            "failed": self.failed,
            "retrying": self.retrying,
            "firstAt": iso_time(min(self.times, default=None)),
            "lastAt": iso_time(max(self.times, default=None)),
            "subjects": [{"name": name, "count": rows} for name, rows in commonest],
        }

    def occurrences(self, now: float) -> str:
        """Say what failed and when: "Order.send, first 9 hours ago, last 2 hours ago"."""
        names = [name for name, _ in self.subjects.most_common(EXAMPLES)]
        what = ", ".join(with_rest(names, len(self.subjects))) or f"the {self.work.noun}"
        first = ago(min(self.times, default=None), now)
        last = ago(max(self.times, default=None), now)
        return f"{what}, {last}" if first == last else f"{what}, first {first}, last {last}"


def merge_alike(groups: Sequence[FailureGroup]) -> list[FailureGroup]:
    """Join groups, given newest first, whose errors differ only in ids and the like.

    Returns the largest first.
    """
    # Scrubbing removes more of what varies, but costs more, so it waits until fewer are left.
    merged = _merged(_merged(groups, str), scrub_error)
    return sorted(merged, key=lambda group: -group.total)


def kind_of_error(text: str, clean: Callable[[str], str] = str) -> Hashable:
    """Return a value that is equal for errors that differ only in ids, numbers and the like."""
    wording = re.sub(_VARYING, r"\1\2\3#", clean(first_line(text)), flags=re.IGNORECASE)
    # A wrapper's first line may be the same over different causes further down.
    return wording, complaint_in(text)


def _merged(groups: Sequence[FailureGroup], clean: Callable[[str], str]) -> list[FailureGroup]:
    merged: dict[object, FailureGroup] = {}
    for group in groups:
        signature = kind_of_error(group.text, clean)
        if signature in merged:
            merged[signature].absorb(group)
        else:
            merged[signature] = group
    return list(merged.values())


def failure_findings(work: Work, groups: Sequence[FailureGroup], now: float) -> Iterator[Finding]:
    """Yield a finding for each of the largest groups of one kind of work, and one for the rest."""
    for code in filter(None, (work.failing, work.retrying, work.failed_earlier)):
        harm = Harm.LEFTOVER if code is work.failed_earlier else None
        alike = [group for group in groups if group.work == work and group.code(now) is code]
        for group in alike[:_MOST_FINDINGS]:
            which = ", the last with" if group.is_varied else ""
            message = f"{group.outcome}{which}: {first_line(group.error)}"
            yield Finding(code, message, group.evidence(), [group.occurrences(now)], harm=harm)
        if rest := alike[_MOST_FINDINGS:]:
            total = sum(group.total for group in rest)
            message = f"{count(total, f'more {work.noun}')} hit {count(len(rest), 'other error')}"
            evidence = {"kind": work.noun, "count": total, "errors": len(rest)}
            yield Finding(code, message, evidence, harm=harm)
