"""Jobs by outcome over time, for the chart."""

from collections import Counter

import sqlalchemy as sa

from smrt_diag.diagnosis.results import Activity, ActivityBucket
from smrt_diag.rows.reader import LiveTable, number
from smrt_diag.rows.values import HOUR, iso_time
from smrt_diag.smrt.checks.failures import JOB_WORK, first_time

_BUCKET_HOURS = (1, 2, 4, 12, 24)
_MOST_BUCKETS = 48
_FEWEST_BUCKETS = 12


def job_activity(jobs: LiveTable) -> Activity | None:
    """Count jobs by when they ended, or else started or fell due, up to the newest."""
    when = first_time(jobs, JOB_WORK.times)
    # Not every SQLite has floor(); no whole number of milliseconds lands on a tie here.
    hour = sa.func.round((when - number((HOUR - 1) / 2)) / number(HOUR))
    select = jobs.grouped([hour, jobs.text("status")]).where(when.between(0, jobs.reader.now))
    rows = [(int(hour), status, size) for hour, status, size in jobs.reader.fetch(select)]
    if not rows:
        return None
    first, last = min(row[0] for row in rows), max(row[0] for row in rows)
    fitting = (hours for hours in _BUCKET_HOURS if last // hours - first // hours < _MOST_BUCKETS)
    width = next(fitting, _BUCKET_HOURS[-1])
    counts: Counter[tuple[int, str]] = Counter()
    for place, status, size in rows:
        counts[place // width, status if status in ("completed", "failed") else "other"] += size
    end = last // width + 1
    start = max(min(first // width, end - _FEWEST_BUCKETS), end - _MOST_BUCKETS)
    buckets: list[ActivityBucket] = [
        {
            "start": str(iso_time(place * width * HOUR)),
            "completed": counts[place, "completed"],
            "failed": counts[place, "failed"],
            "other": counts[place, "other"],
        }
        for place in range(start, end)
    ]
    return {"bucketHours": width, "buckets": buckets}
