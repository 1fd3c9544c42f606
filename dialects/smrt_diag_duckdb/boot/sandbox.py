"""The child process that runs schema scripts in a sealed DuckDB and answers with its catalog."""

import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import duckdb

from smrt_diag.model import Name, Script
from smrt_diag.system.child_process import answer_parent, read_request
from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_duckdb.boot.plain_indexes import PlainIndexes
from smrt_diag_duckdb.boot.statements import (
    Step,
    Subject,
    is_made_from_query,
    reads_file_by_name,
    steps,
    subject_of,
    without_rows,
)
from smrt_diag_duckdb.catalog.rows import read_rows
from smrt_diag_duckdb.session.engine import Rows, complaint, new_instance, seal
from smrt_diag_duckdb.syntax.names import DEFAULT_SCHEMA, LEXER, catalog_of_file, quote, table_key

_CATALOG = "smrt_diag_declared"
_OPTIMIZE = "SET enable_optimizer = true"
_HOLDS_AS = re.compile(r"\bas\b", re.IGNORECASE)
_HOLDS_DDL = re.compile(r"^\s*(create|alter|drop)\s", re.IGNORECASE | re.MULTILINE)
_ENUM_OF_ROWS = re.compile(r"\benum\s*\(\s*(select|from)\b", re.IGNORECASE)
_NEEDS_MORE = re.compile(r"\bextension\b|^Unknown index type|Function with name .* does not exist")
_MISSING = (duckdb.CatalogException, duckdb.BinderException)
_BY_HAND = "compare it by hand, or exclude it"


class ScriptError(Exception):
    """A statement that the engine refuses, with its place."""


class Sandbox:
    def __init__(self, catalog: str | None) -> None:
        self.catalog = catalog or _CATALOG
        self.ignored: Counter[str] = Counter()
        self.unknown: dict[tuple[str, Name], tuple[Name, str]] = {}  # by kind and folded name
        self.exported_sequences: list[Name] = []
        self.needs_rows = False  # for the labels of an enum
        self.left_out_rows = False
        self.left_out_objects = False  # so a missing object need not be the script's fault
        self.names_catalog = False
        self.statements_run = 0
        self.running: tuple[Step, float] | None = None
        self.connection = new_instance(threads=1)
        self.connection.execute("SET errors_as_json = true")
        # The optimizer takes a sixth of the time, and is needed only to skip a query's rows.
        self.connection.execute("SET enable_optimizer = false")
        self.connection.execute("SET allowed_configs = ['enable_optimizer']")
        if self.catalog != "memory":
            name = quote(self.catalog)
            self.connection.execute(f"ATTACH ':memory:' AS {name}; USE {name}; DETACH memory")
        seal(self.connection)

    def build(self, scripts: Sequence[Script]) -> dict[str, Any]:
        self.needs_rows = any(_ENUM_OF_ROWS.search(script.sql) for script in scripts)
        indexes = PlainIndexes()
        try:
            for step in steps(scripts):
                if due := indexes.steps_due(step):
                    self._run(due)
                else:
                    self._parse(step)
            while not indexes.add_to(rows := self._catalog_rows()):
                self._run(indexes.release())
        except ScriptError as error:
            return self.failure(str(error))
        return {
            "rows": rows,
            "ignored": self.ignored,
            "unknown": [(kind, *entry) for (kind, _), entry in self.unknown.items()],
            "exported_sequences": self.exported_sequences,
            "names_catalog": self.names_catalog,
        }

    def failure(self, message: str) -> dict[str, Any]:
        return {
            "error": message,
            "statements_run": self.statements_run,
            "names_catalog": self.names_catalog,
        }

    def _run(self, due: list[Step]) -> None:
        for step in due:
            self.running = step, time.monotonic()
            self._take(step)
            self.statements_run += 1
        self.running = None

    def _catalog_rows(self) -> dict[str, Rows]:
        self.connection.execute(f"USE {quote(self.catalog)}; {_OPTIMIZE}")
        return read_rows(lambda sql: self.connection.execute(sql).fetchall())

    def _take(self, step: Step) -> None:
        if step.is_opaque:
            self._leave_out(step, "it may create objects, but is never run; declare them in SQL")
        elif kind := step.ignored_as():
            self._ignore(step, kind)
        elif step.verb == "attach":
            self._attach(step)
        else:
            self._define(step)

    def _ignore(self, step: Step, kind: str) -> None:
        if step.verb != "." and _HOLDS_DDL.search(step.text, 1):  # as after a forgotten ";"
            self._parse(step)
        self.ignored[kind] += 1
        self.left_out_objects |= step.verb == "load"
        if self.needs_rows and step.verb == "insert":
            with suppress(duckdb.Error):
                self.connection.execute(step.text)
                return
        self.left_out_rows |= kind == "data"

    def _leave_out(self, step: Step, reason: str) -> None:
        self.left_out_objects = True
        name = Name("", step.place)
        self.unknown["statement", name] = name, f"{step.place}: {reason}"

    def _attach(self, step: Step) -> None:
        """Let an empty database stand in, so that the statements about it can run."""
        self._parse(step)
        tokens = [*LEXER.tokens(step.text), "", ""]
        at = next((at for at, token in enumerate(tokens) if token.startswith("'")), 1)
        file = catalog_of_file(PurePath(unquote(tokens[at])).name)
        alias = unquote(tokens[at + 2]) if tokens[at + 1].lower() == "as" else file
        self._execute(step, f"ATTACH IF NOT EXISTS ':memory:' AS {quote(alias or _CATALOG)}")
        self.names_catalog = True
        if fold_ascii(self.catalog) in (fold_ascii(file), fold_ascii(alias)):
            self.catalog = alias
        else:
            self._leave_out(step, "it attaches another database; compare that one separately")

    def _define(self, step: Step) -> None:
        # Most statements need no closer look, which would cost a tenth of the time.
        closer = self.unknown or _HOLDS_AS.search(step.text) or step.is_exported_sequence
        subject = subject_of(step) if closer else None
        sql = step.text
        if subject and step.verb == "create" and is_made_from_query(subject):
            if self._depends_on_rows(step, subject):
                self._doubt(step, subject, f"it depends on rows, which are not loaded; {_BY_HAND}")
                return
            if subject.kind == "table":
                sql, self.left_out_rows = without_rows(sql), True
                self.connection.execute(_OPTIMIZE)
        try:
            self.connection.execute(sql)
        except (duckdb.Error, MemoryError) as error:
            self.names_catalog |= isinstance(error, _MISSING)
            subject = subject or subject_of(step)
            if not (subject and (reason := self._excuse(subject, error))):
                raise _script_error(step, error) from None
            self._doubt(step, subject, reason)
            return
        if subject and step.is_exported_sequence:
            self.exported_sequences.append(self._name(subject))
        if subject and (step.verb == "drop" or "replace" in step.text[:20].lower()):
            self.unknown.pop((subject.kind, table_key(self._name(subject))), None)

    def _depends_on_rows(self, step: Step, subject: Subject) -> bool:
        if subject.kind == "type":
            return self.left_out_rows
        # A PIVOT without its list of values becomes several statements.
        return any(found.type == duckdb.StatementType.MULTI for found in self._parse(step))

    def _excuse(self, subject: Subject, error: Exception) -> str | None:
        """Return why the statement may be right although it failed here."""
        said = complaint(error).first_line
        missing = isinstance(error, _MISSING)
        if isinstance(error, duckdb.PermissionException) or (
            missing and reads_file_by_name(subject)
        ):
            return f"it reads an outside file, which is never opened; {_BY_HAND}"
        if not missing:
            return None
        mentioned = {fold_ascii(unquote(word)) for word in (*subject.parts, *subject.rest)}
        for kind, name in self.unknown:
            if name.name in mentioned:
                return f"it needs the unchecked {kind} {name.name}; {_BY_HAND}"
        if self.left_out_objects or _NEEDS_MORE.search(said):
            return f"it needs what is not loaded here ({said}); {_BY_HAND}"
        return None

    def _doubt(self, step: Step, subject: Subject, reason: str) -> None:
        name = self._name(subject)
        key, entry = (subject.kind, table_key(name)), (name, f"{step.place}: {reason}")
        if step.verb == "drop":
            if self.unknown.pop(key, None) is None:
                self.unknown[key] = entry
        elif step.verb == "alter" and subject.rest[:2] == ["rename", "to"]:
            renamed = Name(name.schema, unquote(subject.rest[-1]))
            earlier = self.unknown.pop(key, entry)
            self.unknown[subject.kind, table_key(renamed)] = renamed, earlier[1]
        else:
            self.unknown.setdefault(key, entry)

    def _name(self, subject: Subject) -> Name:
        *path, name = subject.parts
        if not path:
            return Name(self.connection.execute("SELECT current_schema()").fetchall()[0][0], name)
        if fold_ascii(path[0]) == fold_ascii(self.catalog):
            path = path[1:] or [DEFAULT_SCHEMA]
        return Name(".".join(path), name)

    def _parse(self, step: Step) -> list[duckdb.Statement]:
        try:
            return self.connection.extract_statements(step.text)
        except duckdb.Error as error:
            raise _script_error(step, error) from None

    def _execute(self, step: Step, sql: str) -> None:
        try:
            self.connection.execute(sql)
        except duckdb.Error as error:
            raise _script_error(step, error) from None


def _script_error(step: Step, error: Exception) -> ScriptError:
    said = complaint(error)
    before = step.text.encode()[: said.position or 0].decode(errors="ignore")
    line, column = step.statement.position(len(before))
    exhausted = isinstance(error, MemoryError | duckdb.OutOfMemoryException)
    cause = "the statement needs too much memory" if exhausted else said.first_line
    return ScriptError(f"{step.label}:{line}:{column}: {cause[:300]}")


def main() -> None:
    request = read_request()
    sandbox, seconds = Sandbox(request["catalog"]), request["seconds"]

    def watch() -> None:
        while not (running := sandbox.running) or time.monotonic() - running[1] < seconds:
            time.sleep(0.05)
        late = f"{running[0].place}: the statement ran past the time limit of {seconds:g} s"
        answer_parent(sandbox.failure(late))

    threading.Thread(target=watch, daemon=True).start()
    answer_parent(sandbox.build([Script(*script) for script in request["scripts"]]))
