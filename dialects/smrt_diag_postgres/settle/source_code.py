"""The bodies of routines, which the server stores as they were written."""

from smrt_diag.model import ObjectKey, Question, Schema
from smrt_diag_postgres.catalog import traits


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
    return _tokens(ours) == _tokens(theirs)


def _tokens(source: str) -> list[bytes]:
    import postgast
    from postgast import pg_query_pb2 as kinds

    encoded, tokens = source.encode(), []
    try:
        scanned = postgast.scan(source).tokens
    except postgast.PgQueryError:
        return [encoded]
    for token, following in zip(scanned, [*scanned[1:], None], strict=False):
        text = encoded[token.start : token.end]
        if token.token in (kinds.UIDENT, kinds.USCONST):  # the scanner gives these no true end
            text = encoded[token.start : following.start if following else None].strip()
        if token.keyword_kind or (token.token == kinds.IDENT and not text.startswith(b'"')):
            text = text.lower()
        if token.token not in (kinds.SQL_COMMENT, kinds.C_COMMENT):
            tokens.append(text)
    return tokens[:-1] if tokens[-1:] == [b";"] else tokens
