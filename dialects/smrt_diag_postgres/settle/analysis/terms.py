"""Typed expression trees, in which nothing is left implicit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from smrt_diag.model import Name
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.syntax.names import quote

# Their input functions look names up, or run a parser of documents.
_LOOKED_UP = ("reg", "aclitem", "xml")


class UnresolvedError(Exception):
    """The SQL names something that the live database lacks, or combines types that do not fit."""


class UnsupportedError(Exception):
    """The SQL uses a construct that is not modelled. The message names it."""


class TypeKind:
    """The letters of pg_type.typtype."""

    BASE = "b"
    COMPOSITE = "c"
    ENUM = "e"
    MULTIRANGE = "m"
    PSEUDO = "p"
    RANGE = "r"


class TypeCategory:
    """The letters of pg_type.typcategory that the rules of conversion single out."""

    NUMBER = "N"
    PSEUDO = "P"
    STRING = "S"


@dataclass(eq=False)
class Type:
    """A type of the live database. There is one object for each, so compare them with `is`."""

    oid: int
    name: Name
    kind: str = TypeKind.PSEUDO
    category: str = TypeCategory.PSEUDO
    preferred: bool = False  # within its category
    built_in: bool = False
    collatable: bool = False
    verbatim: bool = False  # a literal is stored as it was written
    immutable_input: bool = False
    immutable_output: bool = False
    parent: "Type | None" = None  # what a domain is over
    item: "Type | None" = None  # what a subscript yields
    element: "Type | None" = None  # of a true array
    array: "Type | None" = None
    subtype: "Type | None" = None  # a range's bounds, or a multirange's ranges
    multirange: "Type | None" = None

    @cached_property
    def base(self) -> "Type":
        """The type under any domains."""
        return self.parent.base if self.parent else self

    @cached_property
    def harmless(self) -> bool:
        """Do reading and comparing its values run only PostgreSQL's own code?"""
        if self.element:
            return self.element.harmless
        if self.built_in:
            is_plain = self.kind in (TypeKind.BASE, TypeKind.RANGE, TypeKind.MULTIRANGE)
            return is_plain and not self.name.name.startswith(_LOOKED_UP)
        return self.kind == TypeKind.ENUM

    @cached_property
    def sql(self) -> str:
        """Qualified and quoted, so that `bit` and `char` gain no implied length."""
        return f"{quote(self.name.schema)}.{quote(self.name.name)}"

    def __repr__(self) -> str:
        return self.name.name


NO_TYPE = Type(0, Name("", ""))

# What a term is, and so what may be done with it.
Role = Literal[
    "literal",  # the head is its text
    "null",
    "column",
    "cheap",  # built in, immutable and quick: the planner may evaluate it
    "pure",  # built in and immutable: preflight may evaluate it
    "opaque",  # is compared part by part, and never sent to the server
    "loose",  # opaque, and heads that differ may mean the same
]


class Term(NamedTuple):
    """A node of a typed tree: an operation, which `head` names, and its arguments.

    The head of a cheap or pure term is SQL, with `{}` for each argument and `{type}` for its own
    type. The head of an opaque term only needs to differ from the heads of other operations.
    """

    head: str
    args: tuple["Term", ...] = ()
    type: Type = NO_TYPE
    role: Role = "opaque"
    modifier: str = ""  # the type's, such as "10,2"
    unordered: bool = False  # the order of the arguments does not count


NOTHING = Term("")  # holds the place of a clause or argument that is absent


def group(head: str, terms: Iterable[Term] = (), *, unordered: bool = False) -> Term:
    """Return a part of a statement that has no value of its own."""
    return Term(head, tuple(terms), unordered=unordered)


def construct(head: str, args: Iterable[Term], result: Type, role: Role = "cheap") -> Term:
    """Return a built-in operation. It is opaque over types whose behaviour a user defines."""
    args = tuple(args)
    harmless = result.harmless and all(arg.type.harmless for arg in args)
    return Term(head, args, result, role if harmless else "opaque")


def slots(count: int, separator: str = ", ") -> str:
    """Return the part of a head that lists so many arguments: "{}, {}, {}"."""
    return separator.join(["{}"] * count)


def to_sql(term: Term, name_type: Callable[[Type], str], leaf: Callable[[Term], str | None]) -> str:
    """Return a term as SQL, with each type as `name_type` spells it.

    `leaf` sees every part first. If it returns a text, that is printed in place of the part.
    """
    if (replaced := leaf(term)) is not None:
        return replaced
    if term.role == "null":
        return f"NULL::{name_type(term.type)}"
    if term.role == "literal":
        modifier = f"({term.modifier})" if term.modifier else ""
        return f"{quote_string(term.head)}::{name_type(term.type)}{modifier}"
    args = [to_sql(arg, name_type, leaf) for arg in term.args]
    return f"({term.head.format(*args, type=name_type(term.type))})"
