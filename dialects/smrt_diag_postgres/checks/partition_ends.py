"""Tables whose range partitions are running out, and that have no default one."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Name, Unchecked
from smrt_diag.rows.values import duration
from smrt_diag.text.wording import count, listed
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.partition_bounds import INFINITY, Layout, Span, read_layouts
from smrt_diag_postgres.checks.relations import Relations
from smrt_diag_postgres.checks.schema_checks import KEYS
from smrt_diag_postgres.syntax.names import NAME_BYTES, qualified, truncate

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

_NEXT_STEP = "Create the next partition, and find out why the job that makes them has not."
ENDED = Code(
    "postgres_partitions_ended",
    "error",
    "A table in use has no partition for the rows of the present, so inserts fail.",
    _NEXT_STEP,
)
ENDING = Code(
    "postgres_partitions_ending",
    "warning",
    "A table's last partition is in use and ends soon. Inserts will then fail.",
    _NEXT_STEP,
)
RETIRED = Code(
    "postgres_partitions_retired",
    "info",
    "A table that seems out of use has no partition for the rows of the present.",
    "Nothing, if it is an archive. Otherwise create partitions, since inserts of new rows fail.",
)

_DAY = 86_400
_NOTICE = 7 * _DAY  # or a twelfth of the partition, if that is longer
_ARCHIVE_AGE = 35 * _DAY  # a table whose partitions ended before that is taken to be retired


@one_finding_a_code(
    {
        ENDED: "{} tables have no partition for new rows.",
        RETIRED: "{} tables that seem out of use have no partition for new rows.",
        ENDING: "{} tables are running out of partitions.",
    }
)
def run(checkup: "Checkup[PostgresSession]") -> Results:
    relations = checkup.shared(Relations)
    layouts = checkup.shared(read_layouts)
    # A partitioned partition needs no partitions beyond its own end.
    own_ends = {span.partition.oid: span.end for layout in layouts for span in layout.spans}
    if hidden := [layout.table.sql for layout in layouts if layout.is_position_hidden]:
        reason = "their keys' sequences could not be read; grant this role SELECT on those"
        yield Unchecked(f"partitions: {listed(hidden, EXAMPLES)}", reason)
    for layout in layouts:
        if layout.position is None or layout.default or not (last := layout.covered_until()):
            continue
        if last.end in (INFINITY, own_ends.get(layout.table.oid)):
            continue
        recent = [span for span in layout.spans if span.end <= last.end][-2:]
        has_rows = any(relations.usage(span.partition).rows > 0 for span in recent)
        left = last.end - layout.position
        width = last.end - last.start
        ended_long_ago = layout.is_by_time and left < -_ARCHIVE_AGE
        if ended_long_ago or not has_rows:
            if left <= 0 and (has_rows or not ended_long_ago):
                yield _finding(RETIRED, layout, last, left)._replace(sql=())
            continue
        if layout.spans[0].start > -INFINITY:
            _add_gauge(checkup, layout, last, left)
        if left <= 0:
            yield _finding(ENDED, layout, last, left)
        elif left < _notice(layout, last, width):
            yield _finding(ENDING, layout, last, left)


def _notice(layout: Layout, last: Span, width: float) -> float:
    """Return how near the end may come. Nothing is amiss while a whole partition lies ahead."""
    if layout.is_by_time:
        return _NOTICE if width == INFINITY else min(width, max(_NOTICE, width / 12))
    return (last.end if width == INFINITY else width) / 5


def _add_gauge(
    checkup: "Checkup[PostgresSession]", layout: Layout, last: Span, left: float
) -> None:
    """Draw the partition that is in use and those after it."""
    assert layout.position is not None
    start = max(span.start for span in layout.spans if span.start <= layout.position)
    limit = int(last.end - start)
    checkup.gauges.append(
        {
            "label": f"partitions of {layout.table.sql}",
            "used": min(int(layout.position - start), limit),
            "limit": limit,
            "note": f"{_amount(layout, max(left, 0))} left",
        }
    )


def _amount(layout: Layout, amount: float) -> str:
    return duration(amount * 1000) if layout.is_by_time else count(int(amount), "key")


def _finding(code: Code, layout: Layout, last: Span, left: float) -> Finding:
    amount = _amount(layout, abs(left))
    when = f"end in {amount}" if left > 0 else f"ended {amount} ago"
    end = _bound(layout, last.end)
    return Finding(
        code,
        f"The partitions of {layout.table.sql} {when}, at {end}, and it has no default one.",
        {"table": layout.table.sql, "lastPartition": last.partition.sql, "endsAt": end},
        sql=_next_partition(layout, last),
    )


def _bound(layout: Layout, value: float) -> str:
    if not layout.is_by_time:
        return str(value)
    time = datetime.fromtimestamp(value, UTC)
    if layout.has_zone:
        return time.isoformat(" ")
    return time.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")


def _next_partition(layout: Layout, last: Span) -> list[str]:
    """Return SQL for a partition like the last one, or longer if it has to reach the present."""
    if last.start == -INFINITY or last.partition.is_partitioned:
        return []
    assert layout.position is not None
    start, end = last.start, last.end
    while end <= max(layout.position, last.end):
        start, end = end, _one_further(layout, start, end)
    end = min([end, *(span.start for span in layout.spans if span.start > last.end)])
    first, after = _bound(layout, last.end), _bound(layout, end)
    digits = "".join(filter(str.isdigit, first))
    suffix = "_" + (digits[:12].removesuffix("0000") if layout.is_by_time else digits)
    schema, table = layout.table.name
    name = qualified(Name(schema, truncate(table, NAME_BYTES - len(suffix)) + suffix))
    bounds = f"FROM ('{first}') TO ('{after}')"
    return [f"CREATE TABLE {name} PARTITION OF {layout.table.sql} FOR VALUES {bounds}"]


def _one_further(layout: Layout, start: float, end: float) -> float:
    """Return the end of the partition after one with these bounds. Months differ in length."""
    if layout.is_by_time:
        first, after = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)
        if first.day == after.day == 1 and (months := _month(after) - _month(first)):
            year, month = divmod(_month(after) + months, 12)
            return after.replace(year=year, month=month + 1).timestamp()
    return end + (end - start)


def _month(time: datetime) -> int:
    return 12 * time.year + time.month - 1


CHECK = Check(
    "partitions running out",
    (ENDED, ENDING, RETIRED),
    Harm.FAILING_WRITES,
    run,
    KEYS,
    grants=("pg_read_all_data",),
)
