"""DO blocks and calls of the project's routines, which the emulator's interpreter runs."""

import re
from collections.abc import Callable

from smrt_diag_postgres.boot.calls import body_of
from smrt_diag_postgres.boot.procedural.interpreter import Interpreter
from smrt_diag_postgres.boot.procedural.paths import Action
from smrt_diag_postgres.boot.state import AlreadyGoneError, RefusedError
from smrt_diag_postgres.effects import locks
from smrt_diag_postgres.rehearsal.stage import Stage, has_storage
from smrt_diag_postgres.rehearsal.triggers import tables_named
from smrt_diag_postgres.syntax.names import words_in
from smrt_diag_postgres.syntax.parser import Node

_WRITE = re.compile(
    r"\b(INSERT\s+INTO|(?<!\bON\s)(?<!\bOR\s)UPDATE(?=\s+\S+(?:\s+\S+){0,2}\s+SET\b)|DELETE\s+FROM|MERGE\s+INTO)\s+(?:ONLY\s+)?(\S+)",
    re.IGNORECASE,
)
_RAISES = re.compile(
    r"\bRAISE\s+(?!NOTICE|WARNING|INFO|LOG|DEBUG)|\bASSERT\b|\bSTRICT\b", re.IGNORECASE
)
_HANDLES = re.compile(r"\bEXCEPTION\s+WHEN\b", re.IGNORECASE)


def code_of(stage: Stage, text: str) -> str:
    """Return a statement's text, with the bodies of the routines that it may come to call."""
    texts, routines = [text], dict(stage.state.routines)
    for known in texts:  # it grows
        words = set(words_in(known))
        for name in [name for name in routines if name.name in words]:
            texts += map(body_of, routines.pop(name))
    return "\n".join(texts)


def run_code(stage: Stage, text: str, apply: Callable[[Node | None, str], None]) -> None:
    """Run a statement that may change the schema through code. `apply` rehearses a plain one."""
    state, outcome = stage.state, stage.outcome
    code, refusals = code_of(stage, text), []
    old_doubts = list(state.doubts)

    def apply_or_refuse(tree: Node | None, sql: str) -> None:
        try:
            apply(tree, sql)
        except RefusedError as error:
            refusals.append(error)
            raise

    interpreter = Interpreter(state, apply_or_refuse)
    paths = interpreter.paths
    run_either = paths.either

    def either(*actions: Action) -> None:
        outcome.is_certain_to_run = False
        outcome.excuse = "whether that part of the code runs depends on rows"
        run_either(*actions)

    paths.either = either  # type: ignore[method-assign]
    outcome.is_in_code = True
    was_open, stage.transaction.is_open = stage.transaction.is_open, True
    try:
        interpreter.run(text)
    finally:
        stage.transaction.is_open, outcome.is_in_code = was_open, False
    causes = [doubt.cause for doubt in state.doubts if doubt not in old_doubts]
    has_handler = bool(_HANDLES.search(code))
    if has_handler:
        outcome.excuse = outcome.excuse or "the code has an exception handler"
    for error in refusals:
        if str(error) in causes or (isinstance(error, AlreadyGoneError) and not has_handler):
            outcome.note(error)
    if causes and not outcome.failure:
        outcome.doubt = outcome.doubt or f"the code cannot be followed: {causes[0]}"
    if causes and (outcome.excuse or not outcome.failure):
        stage.excuse = f"the code at {state.place} may have changed the schema"
    state.doubts = old_doubts
    doubt_rows(stage, code)


def doubt_rows(stage: Stage, code: str) -> None:
    """Allow for what some code does with rows, which is not followed."""
    writes = [(word.upper(), target) for word, target in _WRITE.findall(code)]
    if not (writes or _RAISES.search(code)):
        return
    named = tables_named(stage, [code])
    reason = f"what the code at {stage.state.place} does with rows is not followed"
    if stage.rows(filter(has_storage, named)):
        stage.outcome.doubt = stage.outcome.doubt or f"{reason}; write it as plain statements"
    for word, target in writes:
        tables = tables_named(stage, [target]) or named  # its name may be computed
        stage.lock(tables, locks.ROW_EXCLUSIVE)
        adds_rows = word.startswith(("INSERT", "MERGE"))
        stage.forget_rows([table for table in tables if adds_rows or stage.own_rows(table)], reason)
