"""Deciding whether two differing SQL texts mean the same, without running either.

Both are read into typed trees (see `analysis`). Where those still differ, the server spells the
constants and the simplest operators (see `matching`).
"""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from smrt_diag.errors import ReadError
from smrt_diag.model import (
    DIFFERENT,
    SAME,
    Aspect,
    Name,
    Question,
    Schema,
    Undecided,
    Verdict,
    decided,
)
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.settle.analysis.terms import UnresolvedError, UnsupportedError
from smrt_diag_postgres.settle.conversions import same_after_conversion
from smrt_diag_postgres.settle.forms import TABLE_ASPECTS, Reader
from smrt_diag_postgres.settle.matching import REMEDY, Pair, match_all
from smrt_diag_postgres.settle.source_code import same_source
from smrt_diag_postgres.syntax.names import words_in
from smrt_diag_postgres.syntax.parser import ParseError, ParserMissingError

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession


def settle(
    session: "PostgresSession",
    questions: Sequence[Question],
    declared: PostgresSchema,
    live: PostgresSchema,
) -> list[Verdict]:
    words = cache(lambda text: tuple(dict.fromkeys(words_in(text))))

    def gist(question: Question) -> Hashable:
        """Return what the answer depends on, which many tables have in common."""
        aspect, ours, theirs, owner, part = question
        if aspect not in TABLE_ASPECTS or not isinstance(owner, Name):
            return question
        names = (part,) if aspect is Aspect.DEFAULT else words(ours) + words(theirs)
        if owner in declared.retyped or (aspect is not Aspect.DEFAULT and owner.name in names):
            return question
        sides = [schema.columns_of(owner) or {} for schema in (declared, live)]
        types = (name in columns and columns[name].type for columns in sides for name in names)
        return aspect, ours, theirs, *types

    gists = [gist(question) for question in questions]
    distinct = dict(zip(gists, questions, strict=True))
    by_text = {key: _by_text(question, live) for key, question in distinct.items()}
    verdicts = {key: verdict for key, verdict in by_text.items() if verdict is not None}
    if rest := {key: question for key, question in distinct.items() if key not in verdicts}:
        texts = {text for question in rest.values() for text in (question.declared, question.live)}
        session.resolver.expect(word for text in texts for word in words(text))
        reader = Reader(session.resolver, declared, live)
        answers = match_all(session, [_read(reader, question) for question in rest.values()])
        verdicts.update(zip(rest, answers, strict=True))
    return [verdicts[key] for key in gists]


def _by_text(question: Question, live: Schema) -> Verdict | None:
    """Answer what needs no parse tree. Types, collations and key options have one spelling each."""
    if question.declared == question.live:
        return SAME
    form = traits.form_of(question.aspect)
    if not (question.declared and question.live and (form or question.aspect in TABLE_ASPECTS)):
        return DIFFERENT
    if form != "source":
        return None
    try:
        return decided(same_source(question, live))
    except ParserMissingError as error:
        return Undecided(str(error))


def _read(reader: Reader, question: Question) -> list[Pair] | Verdict:
    try:
        pairs = reader.pairs(question)
        if question.aspect is Aspect.CHECK and len(pairs) == 1:
            converted = same_after_conversion(*pairs[0], question.live)
            return pairs if converted is DIFFERENT else converted
        return pairs
    except UnsupportedError as error:
        return Undecided(f"it uses {error}, which cannot be compared; {REMEDY}")
    except UnresolvedError as error:
        return Undecided(f"{error} in the live definition could not be resolved; {REMEDY}")
    except ParserMissingError as error:
        return Undecided(str(error))
    except ParseError:
        return Undecided(f"it could not be parsed; {REMEDY}")
    except RecursionError:
        return Undecided(f"it is nested too deeply; {REMEDY}")
    except ReadError as error:
        if error.reason != "read-error":
            raise
        return Undecided(f"{error}; {REMEDY}")
