"""The schema that SQL scripts would build, worked out from their parse trees without a server."""

from collections.abc import Callable, Sequence

from smrt_diag.dialect import Limits
from smrt_diag.model import Name, ObjectKey, Schema, SchemaObject, Script, Unchecked
from smrt_diag_postgres.boot.runner import Runner
from smrt_diag_postgres.boot.state import TABLE, TEMPORARY, Doubt, State
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import assemble, key_of
from smrt_diag_postgres.catalog.model import PostgresSchema, postgres_schema

_USUAL_PATH: tuple[str, ...] = ("public",)


def boot(scripts: Sequence[Script], live: Callable[[], Schema], limits: Limits) -> PostgresSchema:
    """Return the schema that the scripts would build on the live database's search path."""

    def live_schema() -> PostgresSchema:
        return postgres_schema(live())

    # Assuming the usual path lets the scripts be read while the catalog is. They are read again
    # if that was wrong, or if a ROLLBACK undid statements that were already applied.
    path, undone = _USUAL_PATH, set[int]()
    while True:
        assumed = (path, len(undone))
        state = State(path, live_schema)
        runner = Runner(state, undone)
        for script in scripts:
            runner.run(script)
        path = live_schema().search_path or _USUAL_PATH
        if (path, len(undone)) == assumed:
            return _finish(state)


def _finish(state: State) -> PostgresSchema:
    schema = PostgresSchema(state.base_path[0], ignored=state.ignored, search_path=state.base_path)
    views = []
    for name, relation in state.relations.items():
        table = relation.table
        if relation.parents:
            table.parents = tuple(parent.name for parent in relation.parents)
            attached = {id(own) for own, _ in relation.attached}
            table.indexes = [index for index in table.indexes if id(index) not in attached]
        if name.schema == TEMPORARY:
            continue
        if relation.kind == TABLE:
            schema.tables[name] = table
            if relation.retyped:
                schema.retyped[name] = {column.name for column in relation.retyped}
        elif relation.complete or table.indexes:
            views.append(table)
    objects = [item for item in state.objects.values() if item.name.schema != TEMPORARY]
    objects += _complete_extensions(state)
    undeclared = (item for key, item in state.live().objects.items() if key not in state.objects)
    assemble(schema, objects, views, state.sequences, undeclared)
    schema.unchecked = [_unchecked(schema, doubt) for doubt in dict.fromkeys(state.doubts)]
    return schema


def _complete_extensions(state: State) -> list[SchemaObject]:
    """Accept a schema or version that a script leaves open, and return what CASCADE installs."""
    live, implied = state.live(), {}
    pending = [item for item in state.objects.values() if item.kind == traits.EXTENSION]
    for extension in pending:
        if installed := live.objects.get(key_of(extension)):
            extension.traits = installed.traits | extension.traits
        for name in live.requirements.get(extension.name.name, ()):
            key = ObjectKey(traits.EXTENSION, Name("", name))
            if key in live.objects and key not in state.objects and key not in implied:
                implied[key] = SchemaObject(*key)
                pending.append(implied[key])
    return list(implied.values())


def _unchecked(schema: PostgresSchema, doubt: Doubt) -> Unchecked:
    place, cause, subject = doubt
    remedy = "check it by hand, or declare its outcome in plain DDL"
    if subject is None:
        return Unchecked(place, f"{cause}; {remedy}")
    return Unchecked(schema.describe(subject), f"{place}: {cause}; {remedy}", subject)
