"""Failed jobs and dispatches, grouped by the kind of error."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.codes import Code, findings
from smrt_diag.diagnosis.checkup import EXAMPLES, Checkup, first_line, short_name
from smrt_diag.diagnosis.complaints import complaint_in
from smrt_diag.redact import scrub_error
from smrt_diag.rows.reader import Expression, LiveTable, number
from smrt_diag.rows.values import DAY, as_text, iso_time, whole_words
from smrt_diag.text.wording import count, counted, with_rest

_MOST_TEXTS = 50_000
_MOST_FINDINGS = 10
# What differs between two occurrences of one error; what a group matches is kept.
_VARYING = re.compile(
    "|".join(
        (
            r"((?:status|code|http|error)\W{1,2}\d{3})\b",  # 401 and 429 are different errors
            r"""(\b(?:column|constraint|index|module|reading|relation|table) ["'][^"']{0,200}.)""",
            r"""(?<= )(?<!, )(?<!": )(?:"[^"]{0,200}"|'[^']{0,200}')""",  # a value, unless in JSON
            r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"\b(?=[a-z]{0,40}\d)[0-9a-z]{16,}\b|\b(?=[a-f]{0,40}\d)[0-9a-f]{6,}\b",
            r"\b\d\w*",  # but not within a name, such as orders_v2
            r"[\w.+-]{1,64}@[\w-]+\.[\w.-]+",
            r"(?<=\w#)[\w-]+",  # s-m-r-t's Class#id
            r"(?<=://)([^/\s]{1,255})\S*",  # a URL, apart from its host
            r"\b(?:mon|tue|wed|thu|fri|sat|sun),? (?:\d\d? )?[a-z]{3}(?= \d)",
        )
    ),
    re.IGNORECASE,
)


class Work(NamedTuple):
    """A kind of row that can fail."""

    noun: str
    subject: tuple[str, ...]  # the columns that say what it was doing
    times: tuple[str, ...]  # the first of these that is set says when it failed
    failing: Code
    failed_earlier: Code
    retrying: Code | None = None


JOB_WORK = Work(
    "job",
    ("object_type", "method"),
    ("completed_at", "started_at", "run_at"),
    findings.JOBS_FAILING,
    findings.JOBS_FAILED_EARLIER,
    findings.JOBS_RETRYING,
)
DISPATCH_WORK = Work(
    "dispatch",
    ("type",),
    ("processed_at", "updated_at", "created_at"),
    findings.DISPATCHES_FAILING,
    findings.DISPATCHES_FAILED_EARLIER,
)


@dataclass
class FailureGroup:
    work: Work
    text: str  # the newest stored error, unscrubbed: only to compare with
    failed: int = 0
    retrying: int = 0
    subjects: Counter[str] = field(default_factory=Counter)
    times: list[float] = field(default_factory=list)
    is_varied: bool = False  # whether the errors' first lines differ

    @property
    def total(self) -> int:
        return self.failed + self.retrying

    @property
    def error(self) -> str:
        return scrub_error(self.text)

    def absorb(self, other: "FailureGroup") -> None:
        self.failed += other.failed
        self.retrying += other.retrying
        self.subjects.update(other.subjects)
        self.is_varied |= other.is_varied or first_line(self.text) != first_line(other.text)
        times = self.times + other.times
        self.times = [min(times), max(times)] if times else []

    def evidence(self) -> dict[str, Any]:
        return {
            "kind": self.work.noun,
            "error": self.error,
            "failed": self.failed,
            "retrying": self.retrying,
            "firstAt": iso_time(min(self.times, default=None)),
            "lastAt": iso_time(max(self.times, default=None)),
            "subjects": [{"name": n, "count": c} for n, c in self.subjects.most_common(EXAMPLES)],
        }

    def occurrences(self, checkup: Checkup) -> str:
        names = [name for name, _ in self.subjects.most_common(EXAMPLES)]
        what = ", ".join(with_rest(names, len(self.subjects))) or f"the {self.work.noun}"
        first, last = (checkup.ago(end(self.times, default=None)) for end in (min, max))
        return f"{what}, {last}" if first == last else f"{what}, first {first}, last {last}"


def group_failures(checkup: Checkup, table: LiveTable, work: Work) -> list[FailureGroup]:
    """Return the groups, the largest first."""
    wanted = table.has_status("failed")
    if work.retrying:
        wanted |= table.has_status("pending") & (table.text("last_error") != "")
    keys = [table.error("last_error"), table.text("status"), *map(table.text_or_null, work.subject)]
    when = first_time(table, work.times)
    select = table.grouped(keys, sa.func.min(when), sa.func.max(when)).where(wanted)
    newest_first = number(len(keys) + 3).desc().nulls_last()
    rows = table.reader.fetch(select.order_by(newest_first, number(1)).limit(_MOST_TEXTS))
    groups = [_group(checkup, work, row) for row in rows]
    if len(rows) == _MOST_TEXTS and (left := table.count(wanted) - sum(g.total for g in groups)):
        reason = f"only the newest {_MOST_TEXTS:,} error texts are grouped, so counts are too low"
        checkup.gap(count(left, f"older failed {work.noun}"), reason)
    # Scrubbing removes more of what varies, but costs more, so it waits until fewer are left.
    groups = _merged(_merged(groups, str), scrub_error)
    return sorted(groups, key=lambda group: -group.total)


def report_failures(checkup: Checkup, groups: Sequence[FailureGroup]) -> None:
    by_code: dict[Code, list[FailureGroup]] = {}
    for group in groups:
        by_code.setdefault(_code(checkup, group), []).append(group)
    for code, alike in by_code.items():
        for group in alike[:_MOST_FINDINGS]:
            which = ", the last with" if group.is_varied else ""
            message = f"{outcome(group)}{which}: {first_line(group.error)}"
            checkup.find(code, message, [group.occurrences(checkup)], group.evidence())
        if rest := alike[_MOST_FINDINGS:]:
            total, noun = sum(group.total for group in rest), rest[0].work.noun
            message = f"{count(total, f'more {noun}')} hit {count(len(rest), 'other error')}"
            checkup.find(code, message, [], {"kind": noun, "count": total, "errors": len(rest)})


def outcome(group: FailureGroup) -> str:
    noun = group.work.noun
    if not group.failed:
        return f"{counted(group.retrying, noun, 'is', 'are')} being retried"
    retrying = f" ({group.retrying:,} more being retried)" if group.retrying else ""
    return f"{count(group.failed, noun)} failed{retrying}"


def first_time(table: LiveTable, columns: Sequence[str]) -> Expression:
    """The first of these times that is set."""
    unset = sa.cast(sa.null(), sa.DOUBLE_PRECISION)
    return sa.func.coalesce(*(table.instant(c) for c in columns if table.has(c)), unset, unset)


def _group(checkup: Checkup, work: Work, row: tuple[Any, ...]) -> FailureGroup:
    text, status, *subject, size, first, last = row
    name = short_name(*map(as_text, subject))
    return FailureGroup(
        work,
        whole_words(text),
        failed=size if status == "failed" else 0,
        retrying=0 if status == "failed" else size,
        subjects=Counter({name: size} if name else {}),
        # A retry's run_at may lie ahead.
        times=[time for time in (first, last) if iso_time(time) and time <= checkup.now],
    )


def _merged(groups: Sequence[FailureGroup], clean: Callable[[str], str]) -> list[FailureGroup]:
    merged: dict[object, FailureGroup] = {}
    for group in groups:
        wording = _VARYING.sub(r"\1\2\3#", clean(first_line(group.text)))
        # A wrapper's first line may be the same over different causes further down.
        signature = (wording, complaint_in(group.text))
        if (first := merged.setdefault(signature, group)) is not group:
            first.absorb(group)
    return list(merged.values())


def _code(checkup: Checkup, group: FailureGroup) -> Code:
    if group.work.retrying and not group.failed:
        return group.work.retrying
    is_old = group.times and max(group.times) < checkup.now - DAY
    return group.work.failed_earlier if is_old else group.work.failing
