"""Estimating the rows and bytes of tables from the catalog and the storage's own records."""

from collections.abc import Sequence
from contextlib import suppress

from smrt_diag.dialect import Session, Size
from smrt_diag.errors import ReadError
from smrt_diag.model import Name
from smrt_diag_duckdb.syntax.names import quote, table_key

_OWN = "database_name = system.main.current_database()"
_TABLES = f"""
SELECT database_name, schema_name, table_name, estimated_size
FROM system.main.duckdb_tables() WHERE {_OWN}"""
_BLOCK_SIZE = f"SELECT block_size FROM system.main.pragma_database_size() WHERE {_OWN}"
_BLOCKS = """
SELECT block_id, additional_block_ids FROM system.main.pragma_storage_info(?) WHERE block_id >= 0"""


def read_sizes(session: Session, names: Sequence[Name]) -> dict[Name, Size]:
    """Return the sizes of tables. Bytes are the whole blocks that hold a table's columns."""
    wanted = set(names)
    ((block_size,),) = session.fetch(_BLOCK_SIZE)
    sizes = {}
    for database, schema, table, rows in session.fetch(_TABLES):
        key = table_key(Name(schema, table))
        if key not in wanted:
            continue
        sizes[key] = Size(rows, None if rows else 0)
        if rows:
            with suppress(ReadError):  # the name has a quote, which the pragma cannot read
                segments = session.fetch(_BLOCKS, [quote(database, schema, table)])
                blocks = {block for first, more in segments for block in (first, *(more or ()))}
                sizes[key] = Size(rows, len(blocks) * block_size or None)
    return sizes
