"""Arguments of the tools that list rows."""

from typing import Annotated

from smrt_diag.tools.arguments import HOST_ONLY, Argument

# The keys of their answers that hold names and cursors, which the scrubber must leave alone.
NAME_KEYS = ("nextCursor", "displayUrl", "tableName", "missingColumns", "table", "id", "workerId")


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it cannot hold a NUL character")
    return text


Status = Annotated[
    str | None, Argument("List only rows with this status. Counts stay whole.", _without_nul)
]
TenantId = Annotated[str | None, Argument("Count and list only this tenant's rows.", _without_nul)]
TenantPinned = Annotated[bool, HOST_ONLY]
