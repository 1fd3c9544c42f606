"""DO blocks: their plain statements, guards and exception handlers."""

import re
from collections.abc import Callable

from smrt_diag_postgres import syntax
from smrt_diag_postgres.boot import effects
from smrt_diag_postgres.boot.guards import UnknowableError, evaluate
from smrt_diag_postgres.boot.state import RefusedError, State
from smrt_diag_postgres.boot.statements import parse_statement
from smrt_diag_postgres.syntax import Node, ParseError, unwrap, walk

_PREFIX = "PLpgSQL_stmt_"
_SQLSTATES = {
    "42P07": "duplicate_table",
    "42710": "duplicate_object",
    "42701": "duplicate_column",
    "42723": "duplicate_function",
    "42P06": "duplicate_schema",
    "42P01": "undefined_table",
    "42704": "undefined_object",
    "42703": "undefined_column",
    "42883": "undefined_function",
    "42P16": "invalid_table_definition",
}
_ERROR_LEVEL = 21  # of RAISE EXCEPTION
_HARMLESS_COMMAND = re.compile(
    r"""\s*(?:format\s*\(\s*)?(?:E?'|\$\w*\$)\s*(?:GRANT|REVOKE|COMMENT|INSERT|UPDATE|DELETE|TRUNCATE
    |ANALYZE|REFRESH|SELECT\s+(?:pg_catalog\.)?setval|(?:CREATE|ALTER|DROP)\s+(?:ROLE|USER|DATABASE|DEFAULT)
    |ALTER\s+[\w\s]+%\w(?:\.%\w)?\s+OWNER)\b""",
    re.IGNORECASE | re.VERBOSE,
)


class _ReturnError(Exception):
    pass


class Block:
    def __init__(self, state: State, text: str, apply: Callable[[Node | None, str], None]) -> None:
        self.state = state
        self.text = text
        self.apply = apply
        self.changes = 0  # how many statements that change the schema have run
        self.is_certain = True  # False once an unknown branch may have left the block

    def run(self, statement: Node) -> None:
        language = syntax.options(statement["args"]).get("language")
        if language and syntax.scalar(language) != "plpgsql":
            effects.doubt_text(self.state, "the block is not written in PL/pgSQL", self.text)
            return
        try:
            tree = syntax.parse_block(self.text)
        except ParseError as error:
            if str(error).startswith("syntax error"):
                raise
            # Without a catalog, the parser cannot tell some variables' types.
            effects.doubt_text(self.state, "the block cannot be parsed", self.text)
            return
        try:
            self._steps([tree])
        except _ReturnError:
            pass
        except RefusedError as error:
            effects.doubt_text(self.state, str(error), self.text, error.subject)

    def _steps(self, steps: list[Node]) -> None:
        for step in steps:
            kind, fields = unwrap(step)
            kind = kind.removeprefix(_PREFIX)
            if not self.is_certain:
                self._doubt(step, "an earlier condition in the block is unknown")
            elif kind == "block":
                self._block(fields)
            elif kind == "if":
                self._branch(step, fields)
            elif kind in ("execsql", "perform", "call") and not fields.get("into"):
                self._execute(_query(fields.get("sqlstmt") or fields["expr"]))
            elif kind == "dynexecute":
                self._dynamic(step, fields)
            elif kind == "return":
                raise _ReturnError
            elif kind == "raise" and fields.get("elog_level", 0) >= _ERROR_LEVEL:
                raise RefusedError("raise_exception", "the block raises an exception")
            else:
                self._doubt(step, "it runs in a loop or under an unknown condition")

    def _execute(self, sql: str) -> None:
        for tree in parse_statement(sql):
            self.apply(tree, sql)
            self.changes += effects.ignored_as(self.state, tree) is None

    def _value(self, expression: Node) -> object:
        try:
            query = parse_statement(f"SELECT WHERE {_query(expression)}")[0] or {}
        except ParseError:
            raise UnknowableError from None
        return evaluate(self.state, query["SelectStmt"]["whereClause"], {})

    def _dynamic(self, step: Node, fields: Node) -> None:
        try:
            sql = self._value(fields["query"])
        except UnknowableError:
            sql = None
        if isinstance(sql, str):
            self._execute(sql)
        else:
            self._doubt(step, "the block builds SQL as it runs")

    def _branch(self, step: Node, fields: Node) -> None:
        others = (other["PLpgSQL_if_elsif"] for other in fields.get("elsif_list", ()))
        branches = [(fields["cond"], fields.get("then_body", []))]
        branches += [(other["cond"], other.get("stmts", [])) for other in others]
        try:
            taken = (steps for condition, steps in branches if self._value(condition))
            chosen = next(taken, fields.get("else_body", []))
        except UnknowableError:
            self._doubt(step, "the condition that it runs under is unknown")
        else:
            self._steps(chosen)

    def _block(self, fields: Node) -> None:
        before = self.changes
        try:
            self._steps(fields.get("body", []))
        except RefusedError as error:
            handler = _handler(fields, error.condition)
            if handler is None:
                raise
            if self.changes > before:
                cause = "its exception handler undoes earlier statements"
                effects.doubt_text(self.state, cause, self.text)
            self._steps(handler)

    def _doubt(self, step: Node, cause: str) -> None:
        """Record what a step would touch if it ran."""
        for kind, fields in walk(step):
            kind = kind.removeprefix(_PREFIX)
            if kind in ("execsql", "perform", "call"):
                sql = _query(fields.get("sqlstmt") or fields["expr"])
                for tree in parse_statement(sql):
                    if tree and effects.ignored_as(self.state, tree) is None:
                        effects.doubt_statement(self.state, cause, tree, sql)
            elif kind == "dynexecute" and not _HARMLESS_COMMAND.match(_query(fields["query"])):
                effects.doubt_text(self.state, cause, self.text)
            elif kind == "return":
                self.is_certain = False


def _query(expression: Node) -> str:
    return str(expression["PLpgSQL_expr"]["query"])


def _handler(block: Node, condition: str) -> list[Node] | None:
    handlers = block.get("exceptions", {}).get("PLpgSQL_exception_block", {}).get("exc_list", ())
    for handler in (node["PLpgSQL_exception"] for node in handlers if condition):
        names = (node["PLpgSQL_condition"]["condname"] for node in handler["conditions"])
        if {_SQLSTATES.get(name, name) for name in names} & {condition, "others"}:
            return list(handler.get("action", ()))
    return None
