"""What can be wrong with any queue's jobs."""

from smrt_diag.codes import Code

FAILING = Code(
    "jobs_failing",
    "error",
    "Jobs have failed with one kind of error, the last within a day.",
    "Fix the cause, then retry the jobs.",
)
RETRYING = Code(
    "jobs_retrying",
    "warning",
    "Jobs have hit one kind of error and are waiting for another attempt.",
    "Fix the cause before they use up their attempts.",
)
FAILED_EARLIER = Code(
    "jobs_failed_earlier",
    "warning",
    "Jobs failed with one kind of error, but none within a day.",
    "Retry them if their work still matters.",
)
STUCK = Code(
    "jobs_stuck",
    "error",
    "Jobs are marked running, but their worker has gone silent or their time is long over.",
    "Start a worker: it takes back jobs whose worker is gone.",
)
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
    "See that a worker takes the queue. If one does, add workers, or look for long jobs.",
)
