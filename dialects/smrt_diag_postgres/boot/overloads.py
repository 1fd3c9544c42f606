"""Which stored SQL calls one overload of a routine, as far as the number of arguments tells."""

import re
from typing import NamedTuple

from smrt_diag.model import Mention, SchemaObject
from smrt_diag_postgres.boot.state import State
from smrt_diag_postgres.boot.texts import Text, texts_naming
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.names import qualified, split_list

_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|[()]""")
# Other objects, as triggers and operators, name a routine in other ways than by a call.
_KINDS_WITH_CALLS = (traits.POLICY, *traits.VIEW_KINDS)


class Callers(NamedTuple):
    sure: list[Text]  # all their calls of the name mean this overload
    unsure: list[Text]


def callers(state: State, routine: SchemaObject, mention: Mention) -> Callers:
    """Sort the texts that may call a routine, which has just left the name that they call."""
    others = state.routines[mention.name]
    found = Callers([], [])
    for text in texts_naming(state, mention):
        has_calls = (
            not isinstance(text.holder, SchemaObject) or text.holder.kind in _KINDS_WITH_CALLS
        )
        counts = _argument_counts(text.sql, qualified(mention.name))
        if not (
            has_calls and counts and all(r.kind == traits.FUNCTION for r in (routine, *others))
        ):
            found.unsure.append(text)
        elif any(_takes(routine, count) for count in counts):
            is_shared = any(_takes(other, count) for other in others for count in counts)
            (found.unsure if is_shared else found.sure).append(text)
    return found


def doubt_callers(state: State, texts: list[Text]) -> None:
    for text in texts:
        state.doubt("which of the routine's overloads is called is unknown", text.owner)


def _takes(routine: SchemaObject, count: int) -> bool:
    inputs = len(split_list(routine.detail))
    optional = len(split_list(routine.traits.get(traits.ARGUMENT_DEFAULTS, "")))
    is_variadic = "VARIADIC " in routine.traits.get(traits.ARGUMENTS, "")
    return inputs - optional <= count and (count <= inputs or is_variadic)


def _argument_counts(sql: str, name: str) -> set[int]:
    counts = set()
    for call in re.finditer(rf'(?<![\w"]){re.escape(name)}\(', sql):
        depth = 1
        for token in _BRACKET.finditer(sql, call.end()):
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if not depth:
                counts.add(len(split_list(sql[call.end() : token.start()])))
                break
    return counts
