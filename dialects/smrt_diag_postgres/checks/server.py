"""The server's facts, with which the report opens. This check finds nothing of its own."""

from contextlib import suppress

from smrt_diag.diagnosis.check import Check, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.errors import ReadError
from smrt_diag.text.wording import byte_size
from smrt_diag_postgres.checks.activity import lasting
from smrt_diag_postgres.checks.causes import fold_symptoms
from smrt_diag_postgres.checks.settings import read_settings
from smrt_diag_postgres.session.transaction import PostgresSession

_SIZE_SECONDS = 0.5  # the server looks at each file, and a database can have millions


def run(checkup: Checkup) -> Results:
    assert isinstance(checkup.session, PostgresSession)
    ((version, uptime),) = checkup.session.fetch(_FACTS)
    facts = {
        "Version": f"PostgreSQL {version.split()[0]}",
        "Role": "standby" if checkup.shared(read_settings).is_standby else "primary",
        "Uptime": lasting(uptime),
    }
    with suppress(ReadError):
        ((size,),) = checkup.session.fetch(_SIZE, seconds=_SIZE_SECONDS)
        facts["Size"] = byte_size(size)
    checkup.sections["server"] = facts
    return ()


CHECK = Check("server", (), Harm.OUTAGE, run, conclude=fold_symptoms)

_FACTS = """
SELECT current_setting('server_version'),
       extract(epoch FROM clock_timestamp() - pg_postmaster_start_time())::int8
"""
_SIZE = "SELECT pg_database_size(current_database())"
