"""What scripts say about their objects beside the definitions: access, comments and drops.

It is all kept by name, so each handler that creates, moves or drops something tells the ledger.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from smrt_diag.model import (
    COLUMN,
    PUBLIC,
    Access,
    Defaults,
    Name,
    ObjectKey,
    Privilege,
    Securable,
    column_key,
)
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.model import securable_of

Key = Name | ObjectKey


class Ledger:
    def __init__(self) -> None:
        self.role = ""  # set by SET ROLE; who logged in to run the scripts is unknown
        self.session_role = ""  # what a SET LOCAL ROLE gives way to
        self.access: dict[Securable, Access] = {}
        self.default_access: dict[Defaults, Access] = {}
        self.role_settings: dict[tuple[str, str], str] = {}
        self.comments: dict[Key, str] = {}
        self.dropped: set[Key] = set()
        # The place and cause of each statement whose effect on privileges is unknown.
        self.doubts: list[tuple[str, str]] = []

    def set_role(self, role: str, *, local: bool = False) -> None:
        """Apply SET ROLE or SET SESSION AUTHORIZATION. "" is RESET."""
        self.role = "" if role == "none" else role
        if not local:
            self.session_role = self.role

    def access_to(self, target: Securable) -> Access:
        return self.access.setdefault(target, Access())

    def note_creation(self, key: Key) -> None:
        """Give a new object its owner, if that is known, and the scripts' default privileges."""
        if not (self.access or self.default_access or self.role):
            return
        target = securable_of(key)
        if target is None:
            return
        self.access.pop(target, None)
        creators = {defaults.creator for defaults in self.default_access}
        if self.role or "" in creators:
            self.access[target] = self._by_default(target, self.role)
            self.access[target].owner = self.role or None
        if not self.role:
            for creator in creators - {""}:
                access, given = self.access_to(target), self._by_default(target, creator)
                access.if_made_by[creator] = given
                access.possible |= given.possible

    def share_owner(self, table: Name, sequence: Name) -> None:
        """Give a column's new sequence its table's owner, whose default privileges it gets too."""
        access = self.access.get(Securable("TABLE", table))
        if access and access.owner and access.owner != self.role:
            target = Securable("SEQUENCE", sequence)
            self.access[target] = self._by_default(target, access.owner)
            self.access[target].owner = access.owner

    def _by_default(self, target: Securable, creator: str) -> Access:
        """Return what one role's default privileges say of an object that it makes."""
        given = Access()
        for schema in ("", target.name.schema):
            if defaults := self.default_access.get(Defaults(target.kind, schema, creator)):
                given.held |= defaults.held
                given.possible |= defaults.possible
        # A schema's defaults can only add, and the server may have some that no script sets. So
        # only what is revoked from PUBLIC in every schema is sure to be absent.
        if everywhere := self.default_access.get(Defaults(target.kind, "", creator)):
            given.revoked = {p for p in everywhere.revoked if p.role == PUBLIC} - given.held
        return given

    def note_drop(self, key: Key) -> None:
        self.dropped.add(key)
        self.comments.pop(key, None)
        if target := securable_of(key):
            self.access.pop(target, None)
        if isinstance(key, ObjectKey) and key.kind == COLUMN:
            table = Name(key.name.schema, key.detail)
            self._change_column(table, key.name.name, None)
        elif isinstance(key, ObjectKey) and key.kind == traits.SCHEMA:
            self._change_schema(key.name.name, None)

    def note_move(self, old: Key, new: Key) -> None:
        """Follow a RENAME or SET SCHEMA of anything but a column."""
        if old in self.comments:
            self.comments[new] = self.comments.pop(old)
        source, target = securable_of(old), securable_of(new)
        if not (source and target):
            return
        if source in self.access:
            self.access[target] = self.access.pop(source)
        if source.name.schema != target.name.schema:
            access = self.access_to(target)
            access.made_in = access.made_in or source.name.schema
        if source.kind == "SCHEMA":
            self._change_schema(source.name.name, target.name.name)

    def note_table_move(self, old: Name, new: Name, columns: Iterable[str] = ()) -> None:
        """Carry along what is recorded of a table's or view's columns and other parts.

        The old name loses its `columns`, since a table is often set aside to be built anew.
        """

        def moved(key: Key) -> Key:
            if isinstance(key, ObjectKey) and Name(key.name.schema, key.detail) == old:
                return ObjectKey(key.kind, Name(new.schema, key.name.name), new.name)
            return key

        self.comments = {moved(key): text for key, text in self.comments.items()}
        self.dropped = set(map(moved, self.dropped))
        self.dropped.update(column_key(old, column) for column in columns)

    def note_column_rename(self, table: Name, old: str, new: str) -> None:
        self.note_move(column_key(table, old), column_key(table, new))
        self._change_column(table, old, new)

    def change_role(self, old: str, new: str | None) -> None:
        """Follow a role's rename or, without a new name, its drop."""

        def changed(privilege: Privilege) -> Privilege | None:
            if privilege.role != old:
                return privilege
            return privilege._replace(role=new) if new else None

        for access in self._every_access():
            _rewrite(access, changed)
            if access.owner == old:
                access.owner = new
            if (given := access.if_made_by.pop(old, None)) and new:
                access.if_made_by[new] = given
        for defaults in [each for each in self.default_access if each.creator == old]:
            access = self.default_access.pop(defaults)
            if new:
                self.default_access[defaults._replace(creator=new)] = access
        for role, name in [each for each in self.role_settings if each[0] == old]:
            value = self.role_settings.pop((role, name))
            if new:
                self.role_settings[new, name] = value

    def _every_access(self) -> Iterator[Access]:
        for access in (*self.access.values(), *self.default_access.values()):
            yield from list(access.if_made_by.values())
            yield access

    def _change_column(self, table: Name, old: str, new: str | None) -> None:
        def changed(privilege: Privilege) -> Privilege | None:
            if privilege.column != old:
                return privilege
            return privilege._replace(column=new) if new else None

        if access := self.access.get(Securable("TABLE", table)):
            _rewrite(access, changed)

    def _change_schema(self, old: str, new: str | None) -> None:
        for defaults in [each for each in self.default_access if each.schema == old]:
            access = self.default_access.pop(defaults)
            if new:
                self.default_access[defaults._replace(schema=new)] = access
        for target, access in self.access.items():
            if access.made_in == old:
                self.access[target] = replace(access, made_in=new or old)


def _rewrite(access: Access, changed: Callable[[Privilege], Privilege | None]) -> None:
    """Replace each privilege by what `changed` makes of it, which may be nothing."""
    for privileges in (access.held, access.revoked, access.possible, access.held_before_transfer):
        kept = [new for old in privileges if (new := changed(old))]
        privileges.clear()
        privileges.update(kept)
