"""A server on which autovacuum does not run."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.causes import blame
from smrt_diag_postgres.checks.settings import read_settings, require_primary, switching
from smrt_diag_postgres.checks.tables import GROUP

AUTOVACUUM_OFF = Code(
    "postgres_autovacuum_off",
    "warning",
    "Autovacuum does not run, so dead rows pile up and the planner's statistics go stale.",
    "Turn autovacuum and track_counts on, and reload the configuration.",
)


def run(checkup: Checkup) -> Results:
    require_primary(checkup)
    settings = checkup.shared(read_settings)
    needed = {"autovacuum": settings.has_autovacuum, "track_counts": settings.has_counters}
    if off := [name for name, is_on in needed.items() if not is_on]:
        message = (
            f"The server has {' and '.join(off)} off, so autovacuum neither removes dead rows "
            "nor gathers statistics."
        )
        sql = switching(dict.fromkeys(off, "on"))
        finding = Finding(AUTOVACUUM_OFF, message, {"settings": off}, sql=sql)
        yield blame(checkup, finding, [("setting", "autovacuum")])


CHECK = Check("autovacuum", (AUTOVACUUM_OFF,), Harm.SLOWNESS, run, GROUP)
