"""Row triggers that name a column which their table does not have, as after a rename."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import Relation, Relations
from smrt_diag_postgres.checks.schema_checks import RULES
from smrt_diag_postgres.checks.tokens import tokens
from smrt_diag_postgres.syntax.names import quote, quote_all, truncate, unquote

FAILS = Code(
    "postgres_trigger_names_missing_column",
    "error",
    "A trigger uses a column that its table does not have, so the writes that reach it fail.",
    "Change the trigger's function or arguments to the column's present name.",
)
MAY_FAIL = Code(
    "postgres_trigger_may_name_missing_column",
    "info",
    "A branch of a trigger's function uses a column that none of the trigger's tables has.",
    "Change it to the column's present name, or remove the branch if no table takes it.",
)

_EVENTS = {"INSERT": 4, "DELETE": 8, "UPDATE": 16}  # bits of tgtype
# With one of these, a function can tell which table it runs for, or which columns that has.
_DISCRIMINATORS = frozenset(
    {
        "tg_table_name",
        "tg_table_schema",
        "tg_relname",
        "tg_relid",
        "tg_name",
        "tg_argv",
        "tg_nargs",
        "to_jsonb",
        "to_json",
        "row_to_json",
        "hstore",
        "pg_typeof",
    }
)
# The arguments that name columns, of the trigger functions in C that come with PostgreSQL.
_COLUMN_ARGUMENTS: dict[str, Callable[[list[str]], list[str]]] = {
    "moddatetime": lambda arguments: arguments,
    "insert_username": lambda arguments: arguments,
    "tsvector_update_trigger_byid": lambda arguments: arguments[:1] + arguments[2:],
    "tsvector_update_trigger_bycolumn": lambda arguments: arguments,
}


class _Body(NamedTuple):
    """What a function does with NEW and OLD."""

    always: list[str]  # the fields that every call uses
    sometimes: list[str]
    discriminates: bool
    events: set[str]  # those that it tests TG_OP for


@one_finding_a_code(
    {
        FAILS: "{} triggers use columns that their tables do not have.",
        MAY_FAIL: "{} triggers have a branch that uses a missing column.",
    }
)
def run(checkup: Checkup) -> Results:
    selected = checkup.shared(Relations).selected
    rows = checkup.session.fetch(_TRIGGERS, [list(_COLUMN_ARGUMENTS)])
    bodies = {row[0]: _read_body(row[1]) for row in rows if row[1] is not None}
    known: dict[str, set[str]] = defaultdict(set)  # the columns of all of a function's tables
    for function, *_, columns in rows:
        known[function].update(columns)
    for function, _, symbol, oid, trigger, kind, arguments, is_enabled, columns in rows:
        if oid not in selected or not is_enabled:
            continue
        events = [event for event, bit in _EVENTS.items() if kind & bit]
        if symbol:
            names = _COLUMN_ARGUMENTS[symbol](arguments.decode(errors="replace").split("\0")[:-1])
            body = _Body([name for name in names if name.isidentifier()], [], False, set())
        else:
            body = bodies[function]
        always = [name for name in body.always if name not in columns]
        sometimes = [name for name in body.sometimes if name not in known[function]]
        may_skip_branch = body.discriminates or not body.events <= set(events)
        if always or sometimes:
            code = MAY_FAIL if may_skip_branch and not always else FAILS
            yield _finding(code, selected[oid], trigger, function, always, sometimes, events)


def _finding(
    code: Code,
    table: Relation,
    trigger: str,
    function: str,
    always: list[str],
    sometimes: list[str],
    events: list[str],
) -> Finding:
    missing = list(dict.fromkeys(always or sometimes))
    writes = " or ".join(events)
    outcome = f"each {writes} that fires it fails" if always else "a branch of it would fail"
    return Finding(
        code,
        f"The trigger {quote(trigger)} uses {quote_all(missing)}, which {table.sql} does not "
        f"have, so {outcome}.",
        {"table": table.sql, "trigger": trigger, "function": function, "columns": missing},
        next_step=f"Replace {quote_all(missing)} with the column's present name, in the function "
        f"{function} or in the trigger's arguments.",
    )


def _read_body(source: str) -> _Body:
    found = [token for token in tokens(source) if token.lastgroup != "comment"]
    words = [token[0] if token[0].startswith('"') else token[0].lower() for token in found]
    strings = {token[0].strip("'") for token in found if token.lastgroup == "string"}
    catches = ("exception", "when") in pairwise(words)
    records = {name for name in ("new", "old") if not _is_alias(name, words)}
    always: list[str] = []
    sometimes: list[str] = []
    for position, is_certain in enumerate(_certainty(words)):
        is_field = (
            unquote(words[position]) in records
            and words[position - 1] != "."
            and words[position + 1 : position + 2] == ["."]
            and any(token.lastgroup == "name" for token in found[position + 2 : position + 3])
        )
        if is_field:
            field = truncate(unquote(found[position + 2][0]))
            (always if is_certain and not catches else sometimes).append(field)
    discriminates = catches or not _DISCRIMINATORS.isdisjoint(words)
    return _Body(always, sometimes, discriminates, strings & _EVENTS.keys())


def _certainty(words: list[str]) -> Iterator[bool]:
    """Yield, for each word, whether every call of the function comes to it."""
    blocks: list[str] = []  # those that are open; an IF is a "test" until its THEN
    may_have_left = False
    previous = ""
    for word in words:
        if word == "end":
            del blocks[-1:]
        elif word in ("begin", "if", "case", "loop") and previous != "end":
            blocks.append("test" if word == "if" else word)
        elif word == "then" and blocks[-1:] == ["test"]:
            blocks[-1] = "if"
        elif word == ";" and blocks[-1:] == ["return"]:
            blocks.pop()
            may_have_left = True
        elif word == "return":
            blocks.append(word)
        yield not may_have_left and all(block in ("begin", "test", "return") for block in blocks)
        previous = word


def _is_alias(name: str, words: list[str]) -> bool:
    """Tell whether a query or a declaration in the function gives NEW or OLD another meaning."""
    padded = ["", "", *words, ""]
    for before, previous, word, following in zip(
        padded, padded[1:], padded[2:], padded[3:], strict=False
    ):
        if word != name or following == ".":
            continue
        follows_name = previous.isidentifier() or previous.startswith('"')
        follows_table = follows_name and before in ("from", "join", "update", "using", ",", ".")
        if follows_table or previous in ("as", "with", "declare", "join", ")"):
            return True
    return False


CHECK = Check("trigger columns", (FAILS, MAY_FAIL), Harm.FAILING_WRITES, run, RULES)

# A function's source is sent once, with its first trigger.
_TRIGGERS = """
SELECT p.oid::regprocedure::text,
       CASE WHEN l.lanname = 'plpgsql' AND row_number() OVER (PARTITION BY p.oid) = 1
            THEN p.prosrc END,
       CASE WHEN l.lanname <> 'plpgsql' THEN p.prosrc END,
       t.tgrelid, t.tgname, t.tgtype, t.tgargs, t.tgenabled IN ('O', 'A'),
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = t.tgrelid)
FROM pg_trigger t
JOIN pg_proc p ON p.oid = t.tgfoid
JOIN pg_language l ON l.oid = p.prolang
WHERE NOT t.tgisinternal AND t.tgparentid = 0 AND t.tgtype & 1 = 1
  AND (l.lanname = 'plpgsql' OR p.prosrc = ANY (%s::text[]))
ORDER BY t.tgrelid, t.tgname
"""
