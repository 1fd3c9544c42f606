"""Narrowing both schemas to what is to be compared."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import translate
from typing import NamedTuple

from smrt_diag.dialect import Dialect
from smrt_diag.model import Name, ObjectKey, Schema, SchemaObject, Table, Unchecked

# Tables that migration and replication tools keep for themselves.
_BOOKKEEPING = re.compile(
    r"alembic_version\w*|schema_migrations|schema_version|goose_db_version|flyway_schema_history"
    r"|_prisma_migrations|__drizzle_migrations|django_migrations|atlas_schema_revisions"
    r"|databasechangelog(lock)?|knex_migrations(_lock)?|kysely_migration(_lock)?|pgmigrations"
    r"|ar_internal_metadata|__diesel_schema_migrations|_sqlx_migrations|__efmigrationshistory"
    r"|sequelizemeta|gorp_migrations|d1_migrations|_yoyo_\w+|yoyo_lock|_litestream_\w+",
    re.IGNORECASE,
)


class Side(NamedTuple):
    tables: dict[Name, Table]
    objects: dict[ObjectKey, SchemaObject]


class Scope:
    """Both sides without what is filtered out, unreadable, or another tool's bookkeeping."""

    def __init__(
        self,
        dialect: Dialect,
        declared: Schema,
        live: Schema,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> None:
        self._dialect, self._display = dialect, live.display
        self._include, self._exclude = _matcher(include), _matcher(exclude)
        default = dialect.fold(live.default_schema)
        gaps = [*declared.unchecked, *live.unchecked]
        self._skipped = {
            dialect.key(Name(default, skip.name))
            if isinstance(skip, Name) and not skip.schema
            else skip
            for _, _, skip in gaps
        }
        self.unchecked: list[Unchecked] = [
            gap for gap in dict.fromkeys(gaps) if self._is_wanted_gap(gap, default)
        ]
        bookkeeping = {
            key
            for key in declared.tables.keys() ^ live.tables.keys()
            if _BOOKKEEPING.fullmatch(key.name)
            or (key.name.startswith("_smrt_") and key in live.tables)
        }
        self._skipped |= bookkeeping
        self._filtered: set[Name | ObjectKey] = set()
        self.declared, self.live = self._narrow(declared), self._narrow(live)
        left_out = Counter({"bookkeeping table": len(bookkeeping), "filtered": len(self._filtered)})
        self.ignored = (declared.ignored | live.ignored) + left_out

    def is_wanted(self, name: Name) -> bool:
        if not (self._include or self._exclude):
            return True
        # A schema has no schema of its own, and "shop.*" means it along with its contents.
        spellings = (self._display(name), ".".join(name) if name.schema else f"{name.name}.")
        if self._exclude and any(map(self._exclude.match, spellings)):
            return False
        return not self._include or any(map(self._include.match, spellings))

    def _is_wanted_gap(self, gap: Unchecked, default_schema: str) -> bool:
        if gap.skip is None:
            return True
        name = gap.skip if isinstance(gap.skip, Name) else gap.skip.name
        return self.is_wanted(Name(name.schema or default_schema, name.name))

    def _narrow(self, schema: Schema) -> Side:
        tables = {k: t for k, t in schema.tables.items() if self._keeps(k, t.name, None)}
        objects = {k: o for k, o in schema.objects.items() if self._keeps(k, o.name, o.table)}
        return Side(tables, objects)

    def _keeps(self, key: Name | ObjectKey, name: Name, owner: Name | None) -> bool:
        if key in self._skipped or (owner and self._dialect.key(owner) in self._skipped):
            return False
        named_out = owner and self._exclude and self._exclude.match(name.name)
        if named_out or not self.is_wanted(owner or name):
            self._filtered.add(key)
            return False
        return True


def _matcher(globs: Sequence[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(translate, globs)), re.IGNORECASE) if globs else None
