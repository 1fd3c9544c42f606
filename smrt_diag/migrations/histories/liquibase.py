"""Liquibase: changelogs that hold changesets, and include other changelogs.

A changeset is read if all of its changes are SQL. Any other, such as `createTable`, is code.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from smrt_diag.errors import SourceError
from smrt_diag.migrations.folder import Folder, Migration
from smrt_diag.migrations.histories.liquibase_changelogs import Node, parse
from smrt_diag.migrations.orders import told_apart
from smrt_diag.migrations.records import HistoryTable, Record
from smrt_diag.migrations.scripts import Scripts, is_sql
from smrt_diag.migrations.sifting import is_engine

_SUFFIXES = (".sql", ".xml", ".yaml", ".yml", ".json")
_CONDITIONS = ("context", "contextfilter", "labels")
_NO_DDL = {
    *("comment", "rollback", "preconditions", "validchecksum", "tagdatabase", "empty", "output"),
    *("insert", "update", "delete", "loaddata", "loadupdatedata"),
}


def arrange(scripts: Scripts) -> list[Migration]:
    """Start at the changelogs that no other includes: those with includes, or else all of them."""
    reading = _Reading(scripts)
    files = [file for file in scripts.files if file.suffix.lower() in _SUFFIXES]
    logs = [file for file in files if reading.changelog(file)]
    including = [file for file in logs if any(reading.includes(file))]
    if not including and scripts.home != scripts.root and len(scripts.files) > 1:
        above = sorted(scripts.home.parent.glob("*"))
        named = [f for f in above if re.search("(?i)change-?log|master", f.name) and f.is_file()]
        including = [
            file
            for file in named
            if file.suffix.lower() in _SUFFIXES and reading.changelog(file)
            if not set(logs).isdisjoint(reading.includes(file))
        ]
    included = {other for file in including for other in reading.includes(file)}
    roots = [file for file in including if file not in included] or including or logs
    if not roots:
        raise SourceError(f"{scripts.label(files[0] if files else scripts.home)} is no changelog")
    steps = [step for root in roots for step in reading.steps(root)]
    keys = told_apart([step.key for step in steps])
    return [step._replace(key=key) for step, key in zip(steps, keys, strict=True)]


def records(table: HistoryTable, folder: Folder | None) -> list[Record]:
    rows = table.select("filename", "id", "author")
    return [Record(key) for key in told_apart([_key(*row) for row in rows])]


def _key(path: str, changeset: str, author: str) -> str:
    """The folders in a row's path depend on where Liquibase was started, so they are left out."""
    file_name = re.split(r"[/\\:]", path)[-1]
    return f"{file_name}::{changeset}::{author}"


class _Reading:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts
        self._parsed: dict[Path, Node | None] = {}
        self._visited: set[Path] = set()

    def changelog(self, file: Path) -> Node | None:
        if file not in self._parsed:
            text, label = self._scripts.text(file), self._scripts.label(file)
            self._parsed[file] = parse(text, file.suffix.lower(), label)
        return self._parsed[file]

    def includes(self, file: Path) -> Iterator[Path]:
        log = self.changelog(file)
        for node in log.children if log else ():
            yield from self._included(file, node)

    def steps(self, file: Path) -> Iterator[Migration]:
        if file in self._visited:
            return
        self._visited.add(file)
        log = self.changelog(file)
        if log is None:
            if is_sql(file.name):
                yield self._scripts.migration(file, _key(file.name, "raw", "includeAll"))
            return
        for node in log.children:
            if not self._applies(node):
                continue
            attributes = node.attributes
            if node.tag == "property" and "name" in attributes and "value" in attributes:
                self._scripts.settings.setdefault(attributes["name"], attributes["value"])
            elif node.tag == "changeset":
                yield self._changeset(file, log, node)
            for included in self._included(file, node):
                for step in self.steps(included):
                    yield step._replace(is_conditional=step.is_conditional or _is_conditional(node))

    def _changeset(self, file: Path, log: Node, node: Node) -> Migration:
        attributes = log.attributes | node.attributes
        identity = attributes.get("id", ""), attributes.get("author", "")
        changes = [c for c in node.children if c.tag not in _NO_DDL and self._applies(c)]
        source, sql = self._sql(file, changes)
        return Migration(
            _key(file.name, *identity),
            source,
            self._scripts.label(source),
            sql,
            _key(attributes.get("logicalfilepath", file.name), *identity),
            "none" if attributes.get("runintransaction", "").lower() == "false" else "own",
            placeholder=re.compile(self._scripts.layout.placeholder),
            is_conditional=_is_conditional(node),
        )

    def _sql(self, file: Path, changes: list[Node]) -> tuple[Path, str | None]:
        """Return where a changeset's SQL is, and the SQL, or None if it is not all SQL."""
        sql, source = "", file
        for change in changes:
            if change.tag == "sqlfile":
                path = self._find(file, change, "path")
                source = path if len(changes) == 1 else file
                self._scripts.files.pop(path, None)
                text = self._scripts.text(path)
            elif change.tag == "sql":
                sql += "\n" * (change.line - 1 - sql.count("\n"))
                text = change.attributes.get("sql", "")
            else:
                return file, None
            sql += _with_semicolons(text, change.attributes.get("enddelimiter", ""))
        return source, sql

    def _applies(self, node: Node) -> bool:
        """Say whether a node is not ignored, and is for this engine."""
        if node.attributes.get("ignore", "").lower() == "true":
            return False
        words = [word.strip() for word in node.attributes.get("dbms", "").split(",")]
        engine = self._scripts.engine
        if any(word.startswith("!") and is_engine(word[1:], engine) for word in words):
            return False
        wanted = [word for word in words if word and not word.startswith("!")]
        return not wanted or any(word == "all" or is_engine(word, engine) for word in wanted)

    def _included(self, file: Path, node: Node) -> list[Path]:
        is_optional = node.attributes.get("errorifmissingorempty", "").lower() == "false"
        if node.tag == "include":
            return [self._find(file, node, "file")]
        if node.tag != "includeall" or (is_optional and not self._look_up(file, node, "path")):
            return []
        found = self._find(file, node, "path").rglob("*")
        return sorted((path for path in found if path.suffix.lower() in _SUFFIXES), key=str)

    def _find(self, file: Path, node: Node, attribute: str) -> Path:
        if path := self._look_up(file, node, attribute):
            return path
        place = f"{self._scripts.label(file)}:{node.line}"
        raise SourceError(f"{place}: {node.attributes.get(attribute)} is not in the project")

    def _look_up(self, file: Path, node: Node, attribute: str) -> Path | None:
        """A path starts at the changelog, or at the class path, which is some folder above it."""
        written = re.sub(r"^classpath\*?:", "", node.attributes.get(attribute, "")).lstrip("/")
        scripts = self._scripts
        limit = scripts.root if file.is_relative_to(scripts.root) else scripts.home.parent
        for base in file.parents if written else ():
            path = Path(os.path.normpath(base / written))
            if path.is_relative_to(limit) and os.path.exists(path):  # noqa: PTH110 - never raises
                return path
        return None


def _is_conditional(node: Node) -> bool:
    return any(name in node.attributes for name in _CONDITIONS)


def _with_semicolons(sql: str, delimiter: str) -> str:
    """End each statement with a semicolon, the last one too."""
    if delimiter := delimiter.replace("\\n", "").strip():
        # Only on a line of its own: at the end of a line, `$$` may close a function's body.
        alone = rf"(?im)^[ \t]*{re.escape(delimiter)}[ \t]*$"
        trailing = rf"(?m)^(?![ \t]*--)(.*){re.escape(delimiter)}[ \t]*$"
        if delimiter != "$$":
            sql = re.sub(alone, ";", sql)
        if not re.search(r"[\w$]", delimiter):
            sql = re.sub(trailing, r"\1;", sql)
    return f"{sql}\n;"
