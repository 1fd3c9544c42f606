"""The names that PostgreSQL makes up for constraints, indexes and sequences."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

from smrt_diag.model import Name
from smrt_diag_postgres.boot.state import State
from smrt_diag_postgres.syntax.names import NAME_BYTES, truncate


def made_up_name(table: str, columns: Iterable[str], label: str) -> str:
    """Join the parts, shortening the longer of the first two until the name fits."""
    joined = "_".join(columns)
    underscores = 2 if joined else 1
    room = NAME_BYTES - len(label) - underscores
    table_size, joined_size = len(table.encode()), len(joined.encode())
    while table_size + joined_size > room:
        if table_size > joined_size:
            table_size -= 1
        else:
            joined_size -= 1
    parts = (truncate(table, table_size), truncate(joined, joined_size), label)
    return "_".join(part for part in parts if part)


def _numbered(word: str) -> Iterator[str]:
    """Yield word, word1, word2 and so on, as the server tries them."""
    yield word
    for number in count(1):
        yield f"{word}{number}"


def _first_free(table: Name, columns: list[str], label: str, taken: Callable[[str], bool]) -> str:
    names = (made_up_name(table.name, columns, suffix) for suffix in _numbered(label))
    return next(name for name in names if not taken(name))


def _has_constraint(state: State, schema: str, name: str) -> bool:
    return any(relation.name.schema == schema for relation in state.constraints.get(name, ()))


def constraint_name(state: State, table: Name, columns: list[str], label: str) -> str:
    """Name a check or foreign key, avoiding the names of all constraints in its schema."""
    return _first_free(table, columns, label, lambda n: _has_constraint(state, table.schema, n))


def relation_name(state: State, table: Name, columns: list[str], label: str) -> str:
    """Name an index or a sequence. A constraint's index avoids other constraints' names too."""

    def taken(name: str) -> bool:
        if state.declares("relation", Name(table.schema, name)):
            return True
        return label not in ("idx", "seq") and _has_constraint(state, table.schema, name)

    return _first_free(table, columns, label, taken)


def distinct(names: Iterable[str]) -> list[str]:
    """Return the names with repeats numbered: a, a, b gives a, a1, b."""
    result: list[str] = []
    for name in names:
        result.append(next(candidate for candidate in _numbered(name) if candidate not in result))
    return result
