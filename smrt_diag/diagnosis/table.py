"""Finding the checks. Each table is a package's `CHECKS`: the names of modules with a `CHECK`."""

from contextlib import suppress
from importlib import import_module

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check
from smrt_diag.dialect import Dialect, working_dialects

_FRAMEWORK_TABLES = ("smrt_diag.smrt.checks",)
_CORE_TABLE = "smrt_diag.diagnosis.checks"


def checks_for(dialect: Dialect) -> list[Check]:
    """Return the checks to run on a database, in order. The core's may explain the others'."""
    return [*_framework_checks(), *dialect_checks(dialect), *_load(_CORE_TABLE)]


def dialect_checks(dialect: Dialect) -> list[Check]:
    return _load(dialect.checks_module, dialect.title) if dialect.checks_module else []


def codes_by_group() -> dict[str, list[Code]]:
    """Return the codes of every check, those of all installed dialects included."""
    checks = [*_load(_CORE_TABLE), *_framework_checks()]
    for dialect in working_dialects():
        with suppress(ImportError):  # a dialect that does not load gives no findings to explain
            checks += dialect_checks(dialect)
    groups: dict[str, list[Code]] = {}
    seen: set[Code] = set()
    for check in checks:
        for code in check.codes:
            if code not in seen:
                seen.add(code)
                groups.setdefault(check.group, []).append(code)
    return groups


def _framework_checks() -> list[Check]:
    return [
        check._replace(framework=table) for table in _FRAMEWORK_TABLES for check in _load(table)
    ]


def _load(table: str, default_group: str = "") -> list[Check]:
    checks = [import_module(module).CHECK for module in import_module(table).CHECKS]
    return [check._replace(group=check.group or default_group or check.name) for check in checks]
