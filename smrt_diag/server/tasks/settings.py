"""What a host says to turn tasks on."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from os import PathLike

_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Tasks:
    """The tools whose calls become tasks, and the SQLite file that keeps those.

    The file is made if it is absent. A relative path starts at the project's folder. A task and
    its result are forgotten `ttl_seconds` after the call.
    """

    tools: Collection[str]
    store: str | PathLike[str]
    _: KW_ONLY
    ttl_seconds: float = _DAY_SECONDS

    def __post_init__(self) -> None:
        if isinstance(self.tools, str):
            raise TypeError("tools is a list of names, not one string")
        if not 0 < self.ttl_seconds <= 366 * _DAY_SECONDS:
            raise ValueError("ttl_seconds must be more than 0, and at most a year")
