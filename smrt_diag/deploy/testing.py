"""`migration-check` as an assertion."""

from typing import Any

from smrt_diag.deploy.formats.text import render_text
from smrt_diag.deploy.tools import migration_check


def assert_migrations_safe(
    db_url: object = None, files: Any = (), *, allow_unchecked: bool = False, **arguments: Any
) -> None:
    """Raise `AssertionError`, holding the text report, unless every statement is shown safe.

    The further arguments are those of `migration_check`, such as `schema` and `large_table`.
    """
    __tracebackhide__ = True  # pytest would print this frame's arguments, and so the URL
    answer = migration_check(files, **{"db_url": db_url, **arguments})
    if "verdict" not in answer.data:
        cause = answer.diagnostics[0]["message"]
        raise AssertionError(f"the migrations could not be checked: {cause}")
    accepted = ("safe", "unknown") if allow_unchecked else ("safe",)
    if answer.data["verdict"] not in accepted:
        raise AssertionError(f"the migrations are not safe\n\n{render_text(answer.data)}")
