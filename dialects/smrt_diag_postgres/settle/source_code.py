"""The bodies of routines, which the server stores as they were written."""

from smrt_diag.model import ObjectKey, Question, Schema
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.parser import significant_tokens


def same_source(question: Question, live: Schema) -> bool:
    """Tell whether the declared and the live body of a routine are the same.

    In SQL and PL/pgSQL, layout, comments and the case of unquoted words do not count.
    """
    ours, theirs = question.declared.strip(), question.live.strip()
    if ours == theirs:
        return True
    routine = live.objects.get(question.owner) if isinstance(question.owner, ObjectKey) else None
    if routine is None or routine.traits.get(traits.LANGUAGE) not in ("sql", "plpgsql"):
        return False
    return significant_tokens(ours) == significant_tokens(theirs)
