"""Building the declared schema in a sealed DuckDB, inside a bounded child process.

In this process DuckDB's own limits would not do: binding a statement heeds neither of them.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from smrt_diag.dialect import Limits
from smrt_diag.errors import SourceError
from smrt_diag.model import Name, ObjectKind, Schema, Script, Unchecked
from smrt_diag.system.child_process import ChildError, ask_child
from smrt_diag.system.textfiles import MIB
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_duckdb.catalog import traits
from smrt_diag_duckdb.catalog.schema import OR_EARLIER, DuckDBSchema, build_schema
from smrt_diag_duckdb.syntax.names import object_key, table_key

_START_SECONDS = 30
_CHILD = (
    "import sys; sys.path[:] = sys.argv[1:]; from smrt_diag_duckdb.boot.sandbox import main; main()"
)


def boot(scripts: Sequence[Script], live: Callable[[], Schema], limits: Limits) -> Schema:
    answer = _build(scripts, None, limits)
    if "error" in answer or answer["unknown"]:
        # The scripts may call the database by its name, which is the live file's.
        database = live()
        catalog = fold_ascii(database.catalog) if isinstance(database, DuckDBSchema) else ""
        if answer["names_catalog"] and any(catalog in fold_ascii(sql) for _, sql in scripts):
            retried = _build(scripts, catalog, limits)
            answer = retried if _progress(retried) >= _progress(answer) else answer
    if "error" in answer:
        raise SourceError(answer["error"])
    schema = build_schema(answer["rows"])
    schema.ignored.update(answer["ignored"])
    schema.unchecked += [_unchecked(schema, *unknown) for unknown in answer["unknown"]]
    for name in answer["exported_sequences"]:
        if sequence := schema.objects.get(object_key(traits.SEQUENCE, Name(*name))):
            sequence.traits[traits.START] = sequence.traits[traits.START].split()[0] + OR_EARLIER
    return schema


def _build(scripts: Sequence[Script], catalog: str | None, limits: Limits) -> dict[str, Any]:
    command = [sys.executable, "-I", "-c", _CHILD, *filter(None, sys.path)]
    request = {"scripts": scripts, "catalog": catalog, "seconds": limits.statement}
    size = sum(len(script.sql) for script in scripts)
    seconds = _START_SECONDS + limits.statement * (1 + 2 * size // MIB)
    try:
        answer: dict[str, Any] = ask_child(command, request, seconds)
    except ChildError as error:
        raise SourceError(f"the process that builds the declared schema {error}") from None
    return answer


def _progress(answer: dict[str, Any]) -> float:
    return answer["statements_run"] if "error" in answer else float("inf")


def _unchecked(schema: Schema, kind: str, parts: list[str], reason: str) -> Unchecked:
    name = Name(*parts)
    if kind == "statement":
        return Unchecked(name.name, reason)
    # The child process names a kind by its label, which is all that keys are compared by.
    skip = table_key(name) if kind == "table" else object_key(ObjectKind(kind), name)
    return Unchecked(f"{kind} {schema.display(name)}", reason, skip)
