"""What every part of the catalog needs: the relations, the locks on them, and known names."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from smrt_diag.errors import ReadError
from smrt_diag.model import Name, ObjectKey, Unchecked
from smrt_diag_postgres.catalog import queries, traits
from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.session.failures import StatementError

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

VIEW_KINDS = {"v": traits.VIEW, "m": traits.MATERIALIZED_VIEW}
CHANGED = "it was changed or dropped while it was being read; run again"
_BATCH = 200
_LOOKUP_FAILURES = ("XX000", "42P01", "42703", "42704", "42883")


class ChangedError(ReadError):
    """The server prints from its newest catalog, which no longer fits our snapshot's objects."""

    def __init__(self, oids: Iterable[int] = ()) -> None:
        super().__init__("the schema was changed while it was being read; run again")
        self.oids = set(oids)


class Relation(NamedTuple):
    name: Name
    kind: str  # relkind
    persistence: str
    row_security: bool
    forced_row_security: bool
    replica_identity: str
    options: list[str] | None

    @property
    def key(self) -> Name | ObjectKey:
        return ObjectKey(VIEW_KINDS[self.kind], self.name) if self.kind in VIEW_KINDS else self.name


class Reader:
    def __init__(self, session: "PostgresSession", changed: set[int]) -> None:
        self.changed = changed
        self.session = session
        self.major = session.version[0]
        path = tuple(session.search_path)
        self.schema = PostgresSchema(path[0], search_path=path)
        self.schema.roles = {name for (name,) in self.fetch(queries.ROLES)}
        self.names: dict[int, Name] = {}  # of all relations, extensions' too
        self.relations: dict[int, Relation] = {}  # the user's own
        for oid, schema, name, is_own, *facts in self.fetch(queries.RELATIONS):
            self.names[oid] = Name(schema, name)
            self.schema.homes.setdefault(("relation", name), set()).add(schema)
            if is_own:
                self.relations[oid] = Relation(self.names[oid], *facts)
        for kind, name, schema in self.fetch(queries.HOMES):
            self.schema.homes.setdefault((kind, name), set()).add(schema)

        self.parents: dict[int, list[int]] = {}
        for child, parent in self.fetch(queries.PARENTS):
            self.parents.setdefault(child, []).append(parent)
        self.blocked: dict[tuple[str, int], str] = {}  # the reason, by catalog and object
        self._find_blocked()
        self.readable = [oid for oid in self.relations if ("pg_class", oid) not in self.blocked]

    def fetch(self, select: str, oids: Iterable[int] | None = None) -> list[tuple[Any, ...]]:
        """Run a query, perhaps over some objects. `ChangedError` names those that it fails on."""
        listed = None if oids is None else list(oids)
        if listed == []:
            return []
        with suppress(ChangedError):
            return self._run(select, listed)
        raise ChangedError(self._failing(select, listed or []))

    def _run(self, select: str, oids: list[int] | None) -> list[tuple[Any, ...]]:
        try:
            return self.session.fetch(select, [f"{{{','.join(map(str, oids))}}}"] if oids else ())
        except StatementError as error:
            if error.sqlstate not in _LOOKUP_FAILURES:
                raise
        raise ChangedError

    def _failing(self, select: str, oids: list[int]) -> list[int]:
        if len(oids) < 2:
            return oids
        failing = []
        for half in (oids[: len(oids) // 2], oids[len(oids) // 2 :]):
            try:
                self._run(select, half)
            except ChangedError:
                failing += self._failing(select, half)
        return failing

    def texts(self, select: str, oids: list[int]) -> dict[int, Any]:
        """Print definitions in batches, whose locks together fit the server's lock table."""
        oids = [oid for oid in oids if oid not in self.changed]
        batches = (oids[start : start + _BATCH] for start in range(0, len(oids), _BATCH))
        return {oid: text for batch in batches for oid, text in self.fetch(select, batch)}

    def skip(self, key: Name | ObjectKey, reason: str) -> None:
        self.schema.unchecked.append(Unchecked(self.schema.describe(key), reason, key))

    def _find_blocked(self) -> None:
        """Find what could be printed only by waiting behind an ACCESS EXCLUSIVE lock."""
        locked: dict[int, str] = {}
        for oid, pid, application, granted in self.fetch(queries.LOCKS):
            if oid in self.names:
                blocker = f"process {pid}" if pid else "a prepared transaction"
                blocker += f" ({application})" if application else ""
                locked.setdefault(
                    oid,
                    f"{blocker} {'holds' if granted else 'waits for'} an ACCESS EXCLUSIVE lock on "
                    f"{self.schema.display(self.names[oid])}; run again when it has finished",
                )
        self.blocked = {("pg_class", oid): reason for oid, reason in locked.items()}
        for catalog, oid, needed in self.fetch(queries.DEPENDENTS, locked):
            self.blocked.setdefault((catalog, oid), locked[needed])
        self.blocked |= {("pg_class", oid): CHANGED for oid in self.changed}
        for oid, relation in self.relations.items() if self.blocked else ():
            if reason := self._reason_in_lineage(oid):
                self.blocked["pg_class", oid] = reason
                self.skip(relation.key, reason)
                if relation.kind == "m":
                    label = f"indexes of {self.schema.display(relation.name)}"
                    self.schema.unchecked.append(Unchecked(label, reason, relation.name))

    def _reason_in_lineage(self, oid: int) -> str | None:
        """A child's own parts can be told only beside its parents'."""
        inherited = map(self._reason_in_lineage, self.parents.get(oid, ()))
        return self.blocked.get(("pg_class", oid)) or next(filter(None, inherited), None)
