"""What the database's other sessions are doing, for the checks that ask."""

from typing import NamedTuple

from smrt_diag.dialect import Session

THIS_DATABASE = "(SELECT oid FROM pg_database WHERE datname = current_database())"


class OtherSession(NamedTuple):
    """Without pg_read_all_stats, the state and the times of another role's session are None."""

    pid: int
    user: str | None = None
    state: str | None = None
    transaction_seconds: int | None = None
    state_seconds: int | None = None  # since the state last changed


def read_sessions(session: Session) -> list[OtherSession]:
    """Return the clients' sessions, the oldest transaction first."""
    return [OtherSession(*row) for row in session.fetch(_ACTIVITY)]


_ACTIVITY = f"""
SELECT pid, usename, state,
       extract(epoch FROM clock_timestamp() - xact_start)::int8,
       extract(epoch FROM clock_timestamp() - state_change)::int8
FROM pg_stat_activity
WHERE datid = {THIS_DATABASE} AND usename IS NOT NULL AND pid <> pg_backend_pid()
  AND (state IS NOT NULL OR backend_type IS NULL)
ORDER BY xact_start
"""
