"""Class names that rows hold and the code no longer has."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from smrt_diag.rows.reader import RowReader
from smrt_diag.rows.spec import TableSpec
from smrt_diag.rows.values import as_text
from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.records import Registry
from smrt_diag.smrt.system_tables.codes import REGISTRY_INCOMPLETE, RETIRED
from smrt_diag.smrt.system_tables.results import UnknownClass
from smrt_diag.smrt.system_tables.tables import JOBS, RETIRED_REGISTRY, SCHEDULES
from smrt_diag.tools.paging import Pager

_CLASS_COLUMN = "_meta_type"


class ClassSurvey(NamedTuple):
    checked: list[str]
    unknown: list[UnknownClass]
    is_complete: bool


def registry_drift(reader: RowReader, root: Path, pager: Pager) -> dict[str, Any]:
    registry, still_present = boot_project(root), reader.has(RETIRED_REGISTRY)
    if not registry.objects:
        remains = "it is still in the database" if still_present else "it is gone"
        reader.note(
            RETIRED.diagnostic(
                f"{RETIRED_REGISTRY.name} was retired in s-m-r-t 1.10.1 and {remains}; "
                "the project has no manifest with which to compare stored class names"
            )
        )
        retired = {"available": False, "reason": "retired", "tableName": RETIRED_REGISTRY.name}
        return retired | {"stillPresent": still_present}
    survey = survey_classes(reader, registry)
    return {
        "stillPresent": still_present,
        "registryProvenance": registry.provenance,
        "checked": survey.checked,
        "unknownCount": len(survey.unknown) if survey.is_complete else None,
        "unknownClasses": pager.items("unknownClasses", survey.unknown),
        **pager.footer(),
    }


def survey_classes(reader: RowReader, registry: Registry) -> ClassSurvey:
    """Count the rows by the class that they name, and keep the names that no class has."""
    # s-m-r-t's own look-up ignores letter case.
    known = {name.lower() for name in registry.class_names}
    checked: list[str] = []
    unknown: list[UnknownClass] = []
    places = list(_places(reader, registry))
    for spec, column in places:
        counts = reader.secondary(spec.name, partial(_count_names, reader, spec, column))
        if counts is None:
            continue
        checked.append(f"{spec.name}.{column}")
        unknown += (
            {"className": name, "tableName": spec.name, "column": column, "rows": count}
            for name, count in counts
            if name and name.lower() not in known
        )
    unknown.sort(key=lambda entry: (-entry["rows"], entry["className"], entry["tableName"]))
    if unknown and registry.unchecked:
        cause = ": ".join(registry.unchecked[0][:2])
        message = f"a listed class may belong to a manifest that could not be read ({cause})"
        reader.note(REGISTRY_INCOMPLETE.diagnostic(message))
    is_certain = not (unknown and registry.unchecked)
    return ClassSurvey(checked, unknown, is_certain and len(checked) == len(places))


def _places(reader: RowReader, registry: Registry) -> Iterator[tuple[TableSpec, str]]:
    """Yield each table that stores class names, with its column of them."""
    for spec, column in ((JOBS, "object_type"), (SCHEDULES, "agent_type")):
        if reader.has(spec):
            yield spec, column
    shared = [
        TableSpec(name, consulted=(_CLASS_COLUMN,))
        for name, table in registry.tables.items()
        if table.is_shared
    ]
    reader.look_up(spec.name for spec in shared)
    for spec in shared:
        if not reader.lacks(spec, _CLASS_COLUMN):
            yield spec, _CLASS_COLUMN


def _count_names(reader: RowReader, spec: TableSpec, column: str) -> list[tuple[str | None, int]]:
    table = reader.table(spec)
    groups = table.fetch(table.grouped([table.text(column)]))
    return [(as_text(name), count) for name, count in groups]
