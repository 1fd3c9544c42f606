"""What a diff is asked to do."""

from collections.abc import Sequence
from typing import NamedTuple

from smrt_diag.connection.settings import Settings


class DiffOptions(NamedTuple):
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    strict: bool | None = None
    preflight: bool = False
    at: str | None = None  # a migration, or "head"; by default the last that is applied
    allow_pending: bool = False
    is_online: bool = False  # the steps are for a script, so they need not fit in one transaction

    def over(self, settings: Settings) -> "DiffOptions":
        """Return the options with the project's settings for whatever the caller left open."""
        return self._replace(
            include=self.include or settings.include,
            exclude=self.exclude or settings.exclude,
            strict=settings.strict if self.strict is None else self.strict,
        )
