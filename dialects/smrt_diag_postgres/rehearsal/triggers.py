"""Whether a trigger, rule or deferred constraint bears on a change of rows."""

import re
from collections.abc import Iterable

from smrt_diag.model import Deferral, ForeignKey, SchemaObject
from smrt_diag_postgres.boot.calls import body_of
from smrt_diag_postgres.boot.state import Relation, unknown
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.rehearsal.stage import Stage, holders_of
from smrt_diag_postgres.syntax.clauses import update_columns
from smrt_diag_postgres.syntax.names import mentions_in, words_in

# The body of a trigger function that only stamps the row with the time.
_STAMPS = re.compile(
    r"""\s*BEGIN\s+NEW\.("[^"]+"|\w+)\s*:?=\s*(?:now\(\)|current_timestamp|clock_timestamp\(\))\s*;
    \s*RETURN\s+NEW\s*;\s*END\s*;?\s*""",
    re.IGNORECASE | re.VERBOSE,
)


def reacting(
    stage: Stage, relation: Relation, event: str, columns: Iterable[str] = ()
) -> list[SchemaObject]:
    """Return the triggers and rules that an INSERT, UPDATE, DELETE or TRUNCATE sets off."""
    found = []
    for holder in holders_of(relation) if stage.fires_triggers else ():
        for item in stage.state.parts_of(holder.name):
            events = item.traits.get(traits.EVENTS) or item.traits.get(traits.RULE_DEFINITION, "")
            is_enabled = item.traits.get(traits.STATE) not in ("DISABLE", "ENABLE REPLICA")
            if not (is_enabled and re.search(rf"\b{event}\b", events)):
                continue
            watched = update_columns(events) if event == "UPDATE" else ()
            if (not watched or set(watched) & set(columns)) and not _only_stamps(stage, item):
                found.append(item)
    return found


def _bodies(stage: Stage, item: SchemaObject) -> list[str]:
    called = mentions_in(item.traits.get(traits.CALLS, ""))
    routines = stage.state.routines.get(called[0].name, ()) if called else ()
    return [body_of(routine) for routine in routines]


def _only_stamps(stage: Stage, item: SchemaObject) -> bool:
    bodies = _bodies(stage, item)
    return bool(bodies) and all(map(_STAMPS.fullmatch, bodies))


def doubt_reactions(stage: Stage, relation: Relation, items: list[SchemaObject]) -> None:
    """Forget the rows that some triggers or rules may change, and note the doubt."""
    if not items:
        return
    first, table = items[0], stage.display(relation)
    reason = f"the {first.kind} {first.name.name} may change what is done to {table}"
    texts = [text for item in items for text in (*_bodies(stage, item), *item.traits.values())]
    stage.forget_rows({relation, *tables_named(stage, texts)}, reason)
    stage.outcome.note(unknown(reason))


def tables_named(stage: Stage, texts: Iterable[str]) -> list[Relation]:
    """Return the tables that some code names, or that a routine which it names does."""
    words = {word for text in texts for word in words_in(text)}
    routines = dict(stage.state.routines)
    while called := [name for name in routines if name.name in words]:
        for name in called:
            words.update(word for each in routines.pop(name) for word in words_in(body_of(each)))
    named = [relation for name, relation in stage.state.relations.items() if name.name in words]
    return list(dict.fromkeys(member for relation in named for member in relation.family()))


def is_deferred(stage: Stage, key: ForeignKey) -> bool:
    """Say whether a foreign key is checked only when an open transaction commits."""
    transaction = stage.transaction
    if not (transaction.is_open and key.deferral):
        return False
    if transaction.constraints_mode:
        return transaction.constraints_mode == "deferred"
    return key.deferral is Deferral.DEFERRED
