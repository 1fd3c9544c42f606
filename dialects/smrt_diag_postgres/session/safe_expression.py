"""Declared expressions that preflight may evaluate over a live table's rows."""

from typing import TYPE_CHECKING

from smrt_diag.model import Table
from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.session.failures import StatementError
from smrt_diag_postgres.settle.analysis.casts import typed
from smrt_diag_postgres.settle.analysis.expressions import outermost_scope
from smrt_diag_postgres.settle.analysis.terms import Term, UnresolvedError, UnsupportedError, to_sql
from smrt_diag_postgres.syntax.parser import ParseError, parse_expression

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession


def safe_expression(session: "PostgresSession", expression: str, table: Table) -> str | None:
    """Print the typed tree, in which every call is resolved, so that no other one can run."""

    def leaf(term: Term) -> str | None:
        if term.role == "column":
            return term.head
        if term.role in ("opaque", "loose") or not (term.args or term.type.harmless):
            raise UnsupportedError(term.head)
        if term.role == "literal" and term.type.category == "D":
            # Read a time as the app's DDL would; our own time zone is UTC.
            (spelled,) = session.explain(f"SELECT {to_sql(term, lambda t: t.sql, lambda _: None)}")
            return f"({spelled})"
        return None

    # With no model to ask, columns come from the catalog, and inherited ones are among them.
    nothing = PostgresSchema(session.search_path[0])
    scope = outermost_scope(session.resolver, session.search_path, nothing, nothing)
    try:
        scope = scope.seeing([scope.relation(table.name)])
        term = typed(scope.term(parse_expression(expression)), scope)
        return to_sql(term, lambda found: found.sql, leaf)
    except (ParseError, RecursionError, StatementError, UnresolvedError, UnsupportedError):
        return None
