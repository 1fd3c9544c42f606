"""The answer of `job-health` for a model to read, in which like jobs are one entry."""

from typing import Any

from smrt_diag.diagnosis.check import EXAMPLES
from smrt_diag.diagnosis.failures import kind_of_error

_ALIKE_IN = ("problem", "status", "queue", "objectType", "method")

Job = dict[str, Any]


def with_jobs_grouped(data: dict[str, Any]) -> dict[str, Any]:
    """Return the data with one entry for each kind of job: its first row, and a count."""
    if not data.get("jobs"):
        return data
    groups: dict[object, list[Job]] = {}
    for job in data["jobs"]:
        kind = (*(job[key] for key in _ALIKE_IN), kind_of_error(job["lastError"] or ""))
        groups.setdefault(kind, []).append(job)
    return data | {"jobs": [_one_for_all(jobs) for jobs in groups.values()]}


def _one_for_all(jobs: list[Job]) -> Job:
    first, *others = jobs
    entry = {key: value for key, value in first.items() if value is not None}
    if others:
        entry["alike"] = {
            "count": len(others),
            "ids": [job["id"] for job in others[:EXAMPLES]],
            "earliestRunAt": min(filter(None, (job["runAt"] for job in jobs)), default=None),
        }
    return entry
