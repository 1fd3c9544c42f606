"""Making one finding of many like ones."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Finding, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import with_rest

_MOST_DETAILS = 10
_MOST_ITEMS = 50

Run = Callable[[Checkup[Any]], Results]


def one_finding_a_code(headlines: dict[Code, str]) -> Callable[[Run], Run]:
    """Decorate a check's `run`, which yields a finding for each object, the worst first.

    A headline is the message for several objects, with `{}` for their number.
    """

    def decorate(run: Run) -> Run:
        @wraps(run)
        def run_and_merge(checkup: Checkup[Any]) -> Results:
            by_code: dict[Code, list[Finding]] = {}
            for result in run(checkup):
                if isinstance(result, Finding):
                    by_code.setdefault(result.code, []).append(result)
                else:
                    yield result
            for code, findings in by_code.items():
                yield findings[0] if len(findings) == 1 else _merged(findings, headlines[code])

        return run_and_merge

    return decorate


def _merged(findings: list[Finding], headline: str) -> Finding:
    """Keep the first's evidence and next step, and list each one's evidence under `items`."""
    first, shown = findings[0], findings[:_MOST_ITEMS]
    details = [" ".join([f.message, *f.details]) for f in findings[:_MOST_DETAILS]]
    return first._replace(
        message=headline.format(f"{len(findings):,}"),
        evidence={**first.evidence, "count": len(findings), "items": [f.evidence for f in shown]},
        details=with_rest(details, len(findings)),
        next_step=first.next_step and f"Start with the first. {first.next_step}",
        sql=_without_repeats(statement for finding in shown for statement in finding.sql),
    )


def _without_repeats(statements: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(statements))
