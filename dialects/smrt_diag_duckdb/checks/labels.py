"""What findings call an object."""

from smrt_diag.model import Name
from smrt_diag_duckdb.syntax.names import DEFAULT_SCHEMA


def label(name: Name) -> str:
    return name.name if name.schema == DEFAULT_SCHEMA else ".".join(name)
