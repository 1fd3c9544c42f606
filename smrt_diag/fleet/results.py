"""What a fleet answers: each target's standing, and the targets that share their problems."""

from collections.abc import Sequence
from typing import NamedTuple

from typing_extensions import TypedDict


class Problem(NamedTuple):
    """One thing that is wrong with a target, in words that do not name the target."""

    description: str
    expected: str | None = None
    actual: str | None = None
    place: str | None = None  # the file and line that it is about


class Outcome(NamedTuple):
    problems: tuple[Problem, ...] = ()
    gaps: tuple[str, ...] = ()  # what could not be examined
    error: str | None = None


class TargetRecord(TypedDict):
    name: str
    hasChanges: bool
    complete: bool
    error: str | None


class ProblemRecord(TypedDict):
    description: str
    expected: str | None
    actual: str | None
    declaredAt: str | None


class Group(TypedDict):
    targets: list[str]
    changes: list[ProblemRecord]
    unchecked: list[str]


class Fleet(TypedDict, total=False):
    provenance: str
    hasChanges: bool
    complete: bool
    targets: list[TargetRecord]
    groups: list[Group]  # the largest first; targets with nothing wrong are in none


def fleet_data(outcomes: Sequence[tuple[str, Outcome]]) -> Fleet:
    targets: list[TargetRecord] = [
        {
            "name": name,
            "hasChanges": bool(outcome.problems),
            "complete": not (outcome.gaps or outcome.error),
            "error": outcome.error,
        }
        for name, outcome in outcomes
    ]
    alike: dict[Outcome, list[str]] = {}
    for name, outcome in outcomes:
        if outcome.problems or outcome.gaps:
            alike.setdefault(outcome, []).append(name)
    return {
        "hasChanges": any(target["hasChanges"] for target in targets),
        "complete": all(target["complete"] for target in targets),
        "targets": targets,
        "groups": [
            {"targets": names, "changes": list(map(_record, o.problems)), "unchecked": [*o.gaps]}
            for o, names in sorted(alike.items(), key=lambda group: -len(group[1]))
        ],
    }


def _record(problem: Problem) -> ProblemRecord:
    return {
        "description": problem.description,
        "expected": problem.expected,
        "actual": problem.actual,
        "declaredAt": problem.place,
    }
