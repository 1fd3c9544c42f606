"""A lock queue as lines for the report: each session under one that it waits for."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from smrt_diag.diagnosis.results import Waiter
from smrt_diag.text.wording import count
from smrt_diag_postgres.checks.activity import lasting
from smrt_diag_postgres.checks.lock_queues import Party, Queue, Wait

_MOST_LINES = 30
_MOST_HEADS = 3
_DEEPEST = 3  # those who wait for one row each wait for all before them


def lock_tree(
    queue: Queue, heads: Mapping[Party, str], client: Callable[[int], str]
) -> list[Waiter]:
    """Return the lines of a queue, given its heads' descriptions and who is behind each pid."""
    behind = _children(queue, list(heads))
    lines: list[Waiter] = []

    def add(parents: list[Party], depth: int) -> None:
        waits = [wait for parent in parents for wait in behind.get(parent, ())]
        if depth == _DEEPEST:
            for wait in waits:  # grows, until it has all who are further down
                waits += behind.get(wait.pid, ())
        alike: dict[object, list[Wait]] = defaultdict(list)
        for wait in waits:
            alike[client(wait.pid), _wanted(wait)].append(wait)
        for group in alike.values():
            lines.append({"depth": depth, "description": _line(group, client(group[0].pid))})
            if depth < _DEEPEST:
                add([wait.pid for wait in group], depth + 1)

    shown, others = list(heads)[:_MOST_HEADS], list(heads)[_MOST_HEADS:]
    for head in shown:
        lines.append({"depth": 0, "description": heads[head]})
        add([head], 1)
    if others:
        lines.append({"depth": 0, "description": count(len(others), "more holder")})
        add(others, 1)
    return lines[:_MOST_LINES]


def _children(queue: Queue, heads: list[Party]) -> dict[Party, list[Wait]]:
    """Put each wait under the one of its blockers that is nearest to the head."""
    waiting_for: dict[Party, list[Wait]] = defaultdict(list)
    for wait in queue.waits:
        for blocker in wait.blockers:
            waiting_for[blocker].append(wait)
    children: dict[Party, list[Wait]] = {}
    placed, order = set(heads), list(heads)
    for party in order:  # grows, breadth first
        children[party] = [wait for wait in waiting_for[party] if wait.pid not in placed]
        placed.update(wait.pid for wait in children[party])
        order += [wait.pid for wait in children[party]]
    return children


def _wanted(wait: Wait) -> str:
    if wait.advisory_key:
        return f"the advisory lock ({wait.advisory_key})"
    if wait.kind in ("tuple", "transactionid"):
        return f"a row of {wait.table}" if wait.table else "a row"
    if wait.kind == "virtualxid":
        return "the end of a transaction"
    return f"{wait.mode} on {wait.table}" if wait.table else wait.mode


def _line(group: list[Wait], client: str) -> str:
    who = f"process {group[0].pid}" if len(group) == 1 else count(len(group), "session")
    seconds = max(wait.seconds or 0 for wait in group)
    return f"{who} of {client}, waiting {lasting(seconds)} for {_wanted(group[0])}"
