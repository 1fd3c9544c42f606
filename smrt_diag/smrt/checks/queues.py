"""Queues that have a backlog, or due jobs and no worker."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.results import Queue
from smrt_diag.model import Unchecked
from smrt_diag.rows.values import MINUTE, SECOND, duration
from smrt_diag.smrt.checks.jobs import survey
from smrt_diag.smrt.system_tables.tables import JOBS
from smrt_diag.text.wording import count, counted

UNSERVED = Code(
    "queue_unserved",
    "error",
    "Jobs have been due for over a minute, and no live worker takes their queue.",
    "Start a worker for the queue.",
)
BACKLOG = Code(
    "queue_backlog",
    "warning",
    "A queue's oldest due job has waited for over 15 minutes.",
    "Add workers, or look for long jobs that occupy them.",
)

_PICKUP = MINUTE  # a worker that is restarting is no finding
_LONG_WAIT = 15 * MINUTE
_MOST_QUEUES = 20


def run(checkup: Checkup) -> Results:
    from smrt_diag.smrt.system_tables.queues import due_jobs, served_queues

    due, left_out = due_jobs(checkup.reader.table(JOBS))
    if left_out:
        reason = "only sensitive columns tell whether they wait for input or for a worker"
        yield Unchecked(count(left_out, "pending task"), reason)
    served = None
    if due:
        with checkup.part("queues without a worker"):
            served = served_queues(checkup.shared(survey).workers)
    queues: list[Queue] = [
        {
            "queue": jobs.queue,
            "due": jobs.size,
            "oldestWaitSeconds": int((checkup.now - jobs.oldest) // SECOND),
            "liveWorkers": None if served is None else _count_workers(jobs.queue, served),
        }
        for jobs in due
    ]
    queues.sort(key=lambda queue: queue["liveWorkers"] != 0)
    checkup.sections["queues"] = queues[:_MOST_QUEUES]
    for queue in queues[:_MOST_QUEUES]:
        yield from _report(queue)
    if more := len(queues[_MOST_QUEUES:]):
        yield Unchecked(count(more, "more queue"), f"only the {_MOST_QUEUES} worst are reported")


def _count_workers(queue: str, served: list[list[object]]) -> int:
    return sum(queue in names or not names for names in served)


def _report(queue: Queue) -> Results:
    wait = queue["oldestWaitSeconds"] * SECOND
    waiting = f'{counted(queue["due"], "job", "is", "are")} due in queue "{queue["queue"]}"'
    details = [f"the oldest has waited {duration(wait)}"]
    if queue["liveWorkers"] == 0 and wait > _PICKUP:
        yield Finding(UNSERVED, f"{waiting}, which has no live worker", dict(queue), details)
    elif wait > _LONG_WAIT:
        yield Finding(BACKLOG, waiting, dict(queue), details, harm=Harm.SLOWNESS)


CHECK = Check(
    "queues", (UNSERVED, BACKLOG), Harm.STOPPED_WORK, run, group="jobs", tables=(JOBS.name,)
)
