"""Jobs by outcome over time, for the chart."""

from collections import Counter

import sqlalchemy as sa

from smrt_diag.diagnosis.results import Activity, ActivityBucket
from smrt_diag.rows.live_table import LiveTable, number
from smrt_diag.rows.values import HOUR, iso_time
from smrt_diag.smrt.system_tables.failures import JOB_TIMES

_BUCKET_HOURS = (1, 2, 4, 12, 24)
_MOST_BUCKETS = 48
_FEWEST_BUCKETS = 12


def job_activity(jobs: LiveTable) -> Activity | None:
    """Count jobs by when they ended, or else started or fell due, up to the newest."""
    when = jobs.first_instant(JOB_TIMES)
    # Not every SQLite has floor(); no whole number of milliseconds lands on a tie here.
    hour = sa.func.round((when - number((HOUR - 1) / 2)) / number(HOUR))
    select = jobs.grouped([hour, jobs.text("status")]).where(when.between(0, jobs.reader.now))
    rows = [(int(hour), status, size) for hour, status, size in jobs.fetch(select)]
    if not rows:
        return None
    first, last = min(row[0] for row in rows), max(row[0] for row in rows)
    width = _bucket_hours(first, last)
    counts: Counter[tuple[int, str]] = Counter()
    for place, status, size in rows:
        outcome = status if status in ("completed", "failed") else "other"
        counts[place // width, outcome] += size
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


def _bucket_hours(first_hour: int, last_hour: int) -> int:
    """Return the narrowest bucket of which few enough cover these hours, or else the widest."""
    for hours in _BUCKET_HOURS:
        if last_hour // hours - first_hour // hours < _MOST_BUCKETS:
            return hours
    return _BUCKET_HOURS[-1]
