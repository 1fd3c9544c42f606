"""The names that PostgreSQL makes up for constraints, indexes and sequences."""

from collections.abc import Callable, Iterable
from itertools import count

from smrt_diag.model import Name
from smrt_diag_postgres.boot.state import State
from smrt_diag_postgres.syntax.names import NAME_BYTES, truncate


def made_up_name(table: str, columns: Iterable[str], label: str) -> str:
    """Join the parts, shortening the longer of the first two until the name fits."""
    joined = "_".join(columns)
    room = NAME_BYTES - len(label) - 1 - bool(joined)
    table_size, joined_size = len(table.encode()), len(joined.encode())
    while table_size + joined_size > room:
        if table_size > joined_size:
            table_size -= 1
        else:
            joined_size -= 1
    return "_".join(
        filter(None, (truncate(table, table_size), truncate(joined, joined_size), label))
    )


def _first_free(table: Name, columns: list[str], label: str, taken: Callable[[str], bool]) -> str:
    names = (made_up_name(table.name, columns, f"{label}{number or ''}") for number in count())
    return next(name for name in names if not taken(name))


def _has_constraint(state: State, schema: str, name: str) -> bool:
    return any(relation.name.schema == schema for relation in state.constraints.get(name, ()))


def constraint_name(state: State, table: Name, columns: list[str], label: str) -> str:
    return _first_free(table, columns, label, lambda n: _has_constraint(state, table.schema, n))


def relation_name(state: State, table: Name, columns: list[str], label: str) -> str:
    """Name an index or a sequence. A constraint's index avoids other constraints' names too."""

    def taken(name: str) -> bool:
        if state.declares("relation", Name(table.schema, name)):
            return True
        return label not in ("idx", "seq") and _has_constraint(state, table.schema, name)

    return _first_free(table, columns, label, taken)


def distinct(names: Iterable[str]) -> list[str]:
    result: list[str] = []
    for name in names:
        result.append(next(n for i in count() if (n := f"{name}{i or ''}") not in result))
    return result
