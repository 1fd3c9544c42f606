"""The names that PostgreSQL makes up for constraints, indexes and sequences."""

from collections.abc import Iterable, Iterator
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


def _numbered(word: str, start: int = 0) -> Iterator[str]:
    """Yield word, word1, word2 and so on, as the server tries them."""
    return (f"{word}{number or ''}" for number in count(start))


def _candidates(table: Name, columns: list[str], label: str, start: int = 0) -> Iterator[str]:
    return (made_up_name(table.name, columns, suffix) for suffix in _numbered(label, start))


def constraint_name(state: State, table: Name, columns: list[str], label: str) -> str:
    """Name a check or foreign key, avoiding the names of all constraints in its schema."""
    stem = table, tuple(columns), label
    names = _candidates(table, columns, label, state.numbers_taken[stem])
    while state.holders_of(name := next(names), table.schema):
        state.numbers_taken[stem] += 1
    return name


def relation_name(state: State, table: Name, columns: list[str], label: str) -> str:
    """Name an index or a sequence. A constraint's index avoids other constraints' names too."""

    def taken(name: str) -> bool:
        if state.declares("relation", Name(table.schema, name)):
            return True
        return label not in ("idx", "seq") and bool(state.holders_of(name, table.schema))

    return next(name for name in _candidates(table, columns, label) if not taken(name))


def distinct(names: Iterable[str]) -> list[str]:
    """Return the names with repeats numbered: a, a, b gives a, a1, b."""
    result: list[str] = []
    for name in names:
        result.append(next(candidate for candidate in _numbered(name) if candidate not in result))
    return result
