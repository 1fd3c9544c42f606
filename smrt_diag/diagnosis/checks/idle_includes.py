"""A glob of `include` that names nothing, which would make the other checks pass unseen."""

from smrt_diag.diagnosis.check import Check, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Unchecked


def run(checkup: Checkup) -> Results:
    # A diff judges the globs itself, and knows the names that are only declared.
    if not checkup.include or checkup.selection is None or checkup.sections["drift"]:
        raise NotApplicableError
    for glob in checkup.selection.idle_includes:
        yield Unchecked(glob, "nothing in the database has such a name")


CHECK = Check("include", (), Harm.LEFTOVER, run)
