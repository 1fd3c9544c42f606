"""Extensions that were not updated with the server."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Name
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.schema_checks import RULES
from smrt_diag_postgres.syntax.names import quote

OUTDATED = Code(
    "postgres_extension_outdated",
    "info",
    "An extension's installed version is not the one that the server's files give by default.",
    "Read its release notes, then run ALTER EXTENSION ... UPDATE.",
)


@one_finding_a_code({OUTDATED: "{} extensions are not at the server's default version."})
def run(checkup: Checkup) -> Results:
    for name, installed, default in checkup.session.fetch(_OUTDATED):
        if checkup.selects(Name("", name)):
            yield Finding(
                OUTDATED,
                f"The extension {name} is at version {installed}, and the server has {default}.",
                {"extension": name, "installed": installed, "available": default},
                next_step=f"Read its release notes, then run ALTER EXTENSION {quote(name)} UPDATE.",
            )


CHECK = Check("extension versions", (OUTDATED,), Harm.LEFTOVER, run, RULES)

_OUTDATED = """
SELECT name, installed_version, default_version FROM pg_available_extensions
WHERE installed_version <> default_version ORDER BY name
"""
