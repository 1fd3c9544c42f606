"""Findings of `doctor` about drift and background work."""

from smrt_diag.codes import Code

DRIFT_BREAKS_WORK = Code(
    "drift_breaks_work",
    "error",
    "Jobs or dispatches fail on a table or column that is declared but not in the database.",
    "Add what is missing (`smrt-diag db:diff` shows the SQL), then retry what failed.",
)
SCHEMA_DRIFT = Code(
    "schema_drift",
    "error",
    "The database does not match the declared schema.",
    "Run `smrt-diag db:diff`, with the same options, for each difference and its SQL.",
)
JOBS_FAILING = Code(
    "jobs_failing",
    "error",
    "Jobs have failed with one kind of error, the last within a day.",
    "Fix the cause, then retry the jobs that `smrt-diag job-health` lists.",
)
JOBS_RETRYING = Code(
    "jobs_retrying",
    "warning",
    "Jobs have hit one kind of error and are waiting for another attempt.",
    "Fix the cause before they use up their attempts.",
)
JOBS_FAILED_EARLIER = Code(
    "jobs_failed_earlier",
    "warning",
    "Jobs failed with one kind of error, but none within a day.",
    "Retry them if their work still matters; s-m-r-t removes them after 30 days.",
)
JOBS_STUCK = Code(
    "jobs_stuck",
    "error",
    "Jobs are marked running, but their worker's lease has run out or they have gone silent.",
    "Start a worker: it takes back jobs whose worker is gone.",
)
QUEUE_UNSERVED = Code(
    "queue_unserved",
    "error",
    "Jobs have been due for over a minute, and no live worker takes their queue.",
    "Start a worker for the queue.",
)
QUEUE_BACKLOG = Code(
    "queue_backlog",
    "warning",
    "A queue's oldest due job has waited for over 15 minutes.",
    "Add workers, or look for long jobs that occupy them.",
)
WORKER_DEAD = Code(
    "worker_dead",
    "warning",
    "A worker's lease ran out without a clean stop, so it crashed or hangs.",
    "Read its log for the cause, and restart it.",
)
SCHEDULE_INVALID = Code(
    "schedule_invalid",
    "error",
    "A schedule has a cron expression or time zone that gives no next run.",
    "Give it a five-field cron expression and an IANA zone, then enable it again.",
)
SCHEDULE_ERRORED = Code(
    "schedule_errored",
    "error",
    "The runner put a schedule in status `error`, and no longer fires it.",
    "Fix the cause in its error, then enable it again.",
)
SCHEDULE_NEVER_FIRING = Code(
    "schedule_never_firing",
    "error",
    "A schedule is enabled and active but has no next run, so it never fires.",
    "Save or enable it through the app, which works out its next run.",
)
SCHEDULE_OVERDUE = Code(
    "schedule_overdue",
    "warning",
    "A schedule's next run is more than two minutes past.",
    "Check that the schedule runner is up.",
)
SCHEDULE_FAILING = Code(
    "schedule_failing",
    "warning",
    "A schedule's last run failed.",
    "Fix the cause in its error before its next run.",
)
DISPATCHES_FAILING = Code(
    "dispatches_failing",
    "error",
    "Dispatches have failed with one kind of error, the last within a day.",
    "Fix the handler, then retry the dispatches that `smrt-diag dispatch-health` lists.",
)
DISPATCHES_FAILED_EARLIER = Code(
    "dispatches_failed_earlier",
    "warning",
    "Dispatches failed with one kind of error, but none within a day.",
    "Retry them if they still matter; s-m-r-t removes them after 90 days.",
)
DISPATCHES_STUCK = Code(
    "dispatches_stuck",
    "warning",
    "Dispatches have been in `processing`, untouched, for over five minutes.",
    "Check that their subscriber is alive; if it died, set them back to pending.",
)
DISPATCHES_NO_SUBSCRIBER = Code(
    "dispatches_no_subscriber",
    "warning",
    "Pending dispatches match no enabled subscription, so nothing will process them.",
    "Subscribe to their type, or enable the subscription that should take them.",
)
UNKNOWN_CLASS = Code(
    "unknown_class",
    "warning",
    "Rows name a class that the project's manifests do not have.",
    "If the class was renamed, list its old name in `previousQualifiedNames` or update the rows.",
)
CHECK_FAILED = Code(
    "check_failed",
    "warning",
    "One of the doctor's checks could not run. The others did.",
    "Fix the cause in the message; `unchecked` lists all that is unknown.",
)
