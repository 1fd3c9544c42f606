"""What a check is, and what it can find."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from smrt_diag.codes import Code
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.model import Unchecked

if TYPE_CHECKING:
    from smrt_diag.diagnosis.checkup import Checkup

EXAMPLES = 3  # how many of a finding's like things are named


class Harm(IntEnum):
    """What is at stake, the worst first. It orders findings of one severity."""

    OUTAGE = auto()  # everything that uses the database suffers
    FAILING_WRITES = auto()  # the engine refuses some writes, now or soon, or holds bad rows
    BROKEN_CODE = auto()  # the app is failing, and the cause is known
    WRONG_SCHEMA = auto()  # the schema is not the one that the code expects
    STOPPED_WORK = auto()  # background work fails, or is not done
    SLOWNESS = auto()
    LEFTOVER = auto()  # it did harm once, or is untidy


class Finding(NamedTuple):
    """One thing that is wrong. Its severity is its code's."""

    code: Code
    message: str
    evidence: dict[str, Any]  # JSON values: names and counts, never row values or query text
    details: Sequence[str] = ()  # the evidence in words
    provenance: str = LIVE_DATABASE
    next_step: str | None = None  # in place of the code's
    harm: Harm | None = None  # in place of the check's
    sql: Sequence[str] = ()  # the next step as statements that can be pasted, without ";"


class HiddenRows(NamedTuple):
    """A part that row security keeps from being examined. No ordinary grant would show it."""

    object: str
    reason: str


Results = Iterable[Finding | Unchecked | HiddenRows]
"""What a check yields: findings, and each part that it could not examine, with the reason."""


class NotApplicableError(Exception):
    """Raised by a check if the database or the project does not have what it examines."""


class Check(NamedTuple):
    """One check. Its module exports it as `CHECK`, and is a row of a table of checks.

    Every `doctor` call imports the module, so it imports what is slow inside its functions.
    Whatever `run` raises is listed as the reason why it did not finish, and the others go on.
    """

    name: str
    codes: tuple[Code, ...]  # those of its findings, for `explain` and the codes page
    harm: Harm
    run: Callable[["Checkup[Any]"], Results]
    group: str = ""  # the name that reports list it under; default: its dialect's title, or its own
    framework: str = ""  # set by the table. Reports leave out a framework that is not in use
    engines: tuple[str, ...] = ()  # the dialects that it applies to; default: all
    tables: tuple[str, ...] = ()  # it applies only where all of these exist
    grants: tuple[str, ...] = ()  # what a login needs, beyond connecting, for it to see everything
    # Runs after every check's `run`, and reports what no other check has explained by then.
    conclude: Callable[["Checkup[Any]"], Results] | None = None
