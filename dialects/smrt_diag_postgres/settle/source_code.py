"""The bodies of routines, which the server stores as they were written."""

from smrt_diag.model import ObjectKey, Question, Schema
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.parser import significant_tokens


def same_source(question: Question, live: Schema) -> bool:
    """In SQL and PL/pgSQL, layout, comments and the case of unquoted words do not count."""
    ours, theirs = question.declared.strip(), question.live.strip()
    routine = live.objects.get(question.owner) if isinstance(question.owner, ObjectKey) else None
    if (
        ours == theirs
        or not routine
        or routine.traits.get(traits.LANGUAGE) not in ("sql", "plpgsql")
    ):
        return ours == theirs
    return significant_tokens(ours) == significant_tokens(theirs)
