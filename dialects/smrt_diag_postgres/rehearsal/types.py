"""The types that a migration names, which may not exist yet, and the casts between them.

A domain stands for its base type. An enum's values are kept as text, so that a new enum, or one
with new labels, needs nothing of the server.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from smrt_diag.model import Name, SchemaObject
from smrt_diag_postgres.boot.state import State
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.server import Server
from smrt_diag_postgres.settle.analysis.terms import Type, TypeCategory, TypeKind, UnresolvedError
from smrt_diag_postgres.settle.analysis.types import Typed, Types
from smrt_diag_postgres.syntax.names import FIRST_USER_OID, mentions_in, split_list

# Stands for a composite or range type of the user's, and for one that a new extension may bring.
UNMODELLED = Type(0, Name("", "?"), TypeKind.BASE, "U")
CastContext = Literal["a", "e"]  # the letters of pg_cast.castcontext: assignment, explicit
_ALLOWED_CONTEXTS = {"a": "ia", "e": "iae"}


class ModelTypes:
    def __init__(self, session: Server, live_types: Types, state: State) -> None:
        self._session, self._live_types, self._state = session, live_types, state
        self._enums: dict[Name, Type] = {}

    def declared(self, text: str) -> SchemaObject | None:
        """Return the user's type that a type's text names, or whose arrays it names."""
        mentions = mentions_in(text)
        return self._state.user_type(mentions[0].name) if mentions else None

    def domains(self, text: str) -> Iterator[SchemaObject]:
        """Yield the domain that a type is, if it is one, and those that it is over."""
        while not text.endswith("[]") and (found := self.declared(text)):
            if found.kind != traits.DOMAIN:
                return
            yield found
            text = found.traits[traits.BASE_TYPE]

    def base_text(self, text: str) -> str:
        domains = list(self.domains(text))
        return domains[-1].traits[traits.BASE_TYPE] if domains else text

    def is_constrained(self, text: str) -> bool:
        rules = {traits.NULLABILITY, traits.CHECKS, traits.UNVALIDATED_CHECKS}
        return any(rules & domain.traits.keys() for domain in self.domains(text))

    def of(self, text: str) -> Typed:
        text = self.base_text(text)
        if found := self.declared(text):
            if found.kind != traits.ENUM:
                return Typed(UNMODELLED)
            enum = self._enum(found.name)
            return Typed(enum.array if enum.array and text.endswith("[]") else enum)
        try:
            typed = self._live_types.spelled(text) if text else Typed(UNMODELLED)
        except UnresolvedError:
            return Typed(UNMODELLED)
        return typed if typed.type.base is typed.type else Typed(UNMODELLED)

    def _enum(self, name: Name) -> Type:
        if name not in self._enums:
            enum = self._enums[name] = Type(0, name, TypeKind.ENUM, "E", verbatim=True)
            array_name = Name(name.schema, f"{name.name}[]")
            enum.array = Type(0, array_name, TypeKind.BASE, "A", item=enum, element=enum)
        return self._enums[name]

    def labels(self, enum: Type) -> list[str]:
        """Return an enum's labels as quoted strings."""
        found = self._state.user_type(enum.name)
        return split_list(found.traits.get(traits.LABELS, "")) if found else []

    def can_cast(self, source: Type, target: Type, context: CastContext) -> bool | None:
        """Say whether one type converts to another, or return None if that is unknown."""
        if source is self._live_types.unknown:
            return True
        if UNMODELLED in (source, target) or TypeKind.PSEUDO in (source.kind, target.kind):
            return None
        if source is target:
            return True
        if found := self._casts.get((source.oid, target.oid)):
            return found[0] in _ALLOWED_CONTEXTS[context]
        if self.has_own_cast(source, target):
            return None
        if source.element and target.element:
            return self.can_cast(source.element, target.element, context)
        # Any type converts by way of text: to a string by itself, and from one if asked.
        is_parsed = context == "e" and source.category == TypeCategory.STRING
        return is_parsed or target.category == TypeCategory.STRING

    def is_relabel(self, source: Type, target: Type) -> bool:
        """Say whether the catalog has a cast that leaves the stored value as it is."""
        found = self._casts.get((source.oid, target.oid))
        return bool(found and found[1] == "b")

    def has_own_cast(self, source: Type, target: Type) -> bool:
        """Say whether a cast that is not PostgreSQL's own may convert between two types."""
        source, target = source.element or source, target.element or target
        if found := self._casts.get((source.oid, target.oid)):
            return not found[2]
        own = [key.name.name for key in self._state.objects if key.kind == traits.CAST]
        enums = [each.name for each in (source, target) if each.kind == TypeKind.ENUM]
        return any(mention.name in enums for name in own for mention in mentions_in(name))

    @cached_property
    def _casts(self) -> dict[tuple[int, int], tuple[str, str, bool]]:
        return {(row[0], row[1]): row[2:] for row in self._session.fetch(_CASTS)}


def is_enum(of_type: Type) -> bool:
    """Say whether a type is an enum, or an array of one."""
    return (of_type.element or of_type).kind == TypeKind.ENUM


def type_sql(of_type: Type) -> str:
    """Return the type that stands for one in our queries."""
    if is_enum(of_type) or of_type is UNMODELLED:
        return "pg_catalog.text[]" if of_type.element else "pg_catalog.text"
    return of_type.sql


_CASTS = f"""
SELECT castsource, casttarget, castcontext, castmethod, oid < {FIRST_USER_OID} FROM pg_cast
"""
