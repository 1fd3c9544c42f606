"""Working out the schema that SQL scripts would build."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from smrt_diag.dialect import Limits
from smrt_diag.model import Name, ObjectKey, Schema, Script, Unchecked
from smrt_diag.system.textfiles import MIB
from smrt_diag.text.sql_tokens import compile_pattern, fold_ascii, unquote
from smrt_diag_sqlite.boot.history import History, creation_sql, from_sandbox, names_in
from smrt_diag_sqlite.boot.sandbox import Sandbox
from smrt_diag_sqlite.boot.validation import Located, Validator
from smrt_diag_sqlite.catalog.schema import OBJECT_KINDS, StoredSchema, build_schema
from smrt_diag_sqlite.catalog.virtual import Module, is_shadow
from smrt_diag_sqlite.syntax.lexer import ENTRIES, GAP, HEAD, LEXER, MAIN, QUALIFIED, Cursor, Entry

_ALL_ENTRIES = f"""
    SELECT *, 0 FROM ({ENTRIES})
    UNION ALL SELECT *, 1 FROM ({ENTRIES.replace("sqlite_master", "sqlite_temp_master")})
"""
_CATALOG_NAMES = ("sqlite_master", "sqlite_schema")
_AS = compile_pattern(r"(?i)as\b")
_ALTER_OR_DROP = compile_pattern(
    rf"(?i)(?P<verb>alter|drop)\b{GAP}\w+\b{GAP}(?:if\b{GAP}exists\b{GAP})?{QUALIFIED}"
)
_WRITE = compile_pattern(
    rf"(?i)(?:insert|replace|update|delete)\b{GAP}(?:or\b{GAP}\w+{GAP})?"
    rf"(?:(?:into|from)\b{GAP})?{QUALIFIED}"
)
# A row as dumps write it. It cannot hide another statement, so SQLite need not look at it.
_DUMPED_ROW = compile_pattern(r"(?i)values ?\((?:[^'()\n]++|'[^']*+')*+\)")
_TRANSACTION_WORDS = ("begin", "commit", "end", "rollback", "savepoint", "release")
_COMMANDS_THAT_LOAD = (".read", ".import", ".restore")
_DERIVED_LIMIT = 16 * MIB  # a short CREATE TABLE ... AS can declare a great many columns
_RENAME_PRAGMAS = ("legacy_alter_table", "foreign_keys")


def boot(scripts: Sequence[Script], live: Schema, limits: Limits) -> Schema:
    known = live.entries if isinstance(live, StoredSchema) else frozenset()
    with Sandbox(limits.statement) as sandbox:
        replay = _Replay(sandbox, known)
        for script in scripts:
            for statement in LEXER.statements(script.sql):
                replay.apply(Located(script.label, statement))
        replay.validator.flush()
    schema = build_schema(replay.history.lasting_entries(), live)
    schema.ignored, schema.unchecked = replay.ignored, [*replay.unchecked, *replay.doubts.values()]
    return schema


class _Replay:
    """Applies statements in order. What the live database holds word for word is known valid."""

    def __init__(self, sandbox: Sandbox, known: frozenset[Entry]) -> None:
        self.history = History()
        self.validator = Validator(sandbox)
        self.ignored: Counter[str] = Counter()
        self.unchecked: list[Unchecked] = []
        self.doubts: dict[Entry, Unchecked] = {}  # these lapse if the object is replaced
        self._known = known
        self._derived = 0
        self._modules: dict[str, Module] = {}
        self._pragmas: dict[str, str] = {}

    def apply(self, subject: Located) -> None:
        text = subject.statement.text
        if head := HEAD.match(text):
            if self._is_in_main(subject, head):
                self._create(subject, head)
        elif head := _ALTER_OR_DROP.match(text):
            if self._is_in_main(subject, head):
                self._alter_or_drop(subject, head)
        elif head := _WRITE.match(text):
            self._write(subject, head)
        elif text.startswith(_COMMANDS_THAT_LOAD):
            self._cannot_know(subject, "this command loads another file; put its SQL in its place")
        elif text.startswith((".", "#")):
            self.ignored["shell command"] += 1
        else:
            self.validator.add(subject, syntax_only=True)
            self._other(subject)

    def _cannot_know(self, subject: Located, reason: str) -> None:
        self.unchecked.append(Unchecked(subject.place, reason))

    def _is_in_main(self, subject: Located, head: re.Match[str]) -> bool:
        if head["schema"] is None or _folded(head["schema"]) in (MAIN, "temp"):
            return True
        self.validator.add(subject, syntax_only=True)
        self._cannot_know(subject, "this is for an attached database; compare that file by itself")
        return False

    def _create(self, subject: Located, head: re.Match[str]) -> None:
        entry = _entry(head)
        name, table = fold_ascii(entry.name), fold_ascii(entry.table)
        if entry.kind == "table" and self._is_internal(name) and not entry.is_virtual:
            self.validator.add(subject, syntax_only=True)
            self.ignored["internal table"] += 1
        elif entry.kind == "table" and _AS.match(head.string, head.end()):
            # Only the columns matter, so the query is not run.
            query = f"{head[0]} AS SELECT * FROM ({head.string[head.end() + 2 :]}\n) LIMIT 0"
            self.validator.add(subject, syntax_only=True)
            self._execute(subject, names_in(head.string), query, resolvable=True)
        elif entry.is_virtual:
            self._create_virtual(subject, entry)
        elif entry.temporary or self.history.named(name):
            self._execute(subject, (name, table))
        elif entry.kind in ("table", "view"):
            if entry not in self._known:
                self.validator.add(subject)
            self.history.add(entry)
        elif len(owners := self.history.named(table)) == 1 and not owners[0].temporary:
            if entry not in self._known or owners[0] not in self._known:
                self.validator.add(subject, creation_sql(owners[0]))
            self.history.add(entry._replace(table=owners[0].name))
        else:
            self._execute(subject, (table,))

    def _is_internal(self, name: str) -> bool:
        return name.startswith("sqlite_") or is_shadow(name, self._modules)

    def _create_virtual(self, subject: Located, entry: Entry) -> None:
        name = fold_ascii(entry.name)
        self.validator.add(subject, syntax_only=True)
        if any(other.kind != "trigger" for other in self.history.named(name)):
            self._execute(subject, (name,))  # an error, or nothing for IF NOT EXISTS
        else:
            self.history.add(entry)
            self._modules[name] = Module.of(entry)

    def _alter_or_drop(self, subject: Located, head: re.Match[str]) -> None:
        name, action = _folded(head["name"]), Cursor(head.string[head.end() :])
        if head["verb"].lower() == "drop":
            if self._is_internal(name) and not self.history.named(name):
                self.ignored["internal table"] += 1
            else:
                self._execute(subject, self.history.parts(name))
                if not self.history.named(name):
                    self._modules.pop(name, None)
        elif action.peek() == "add":
            self._execute(subject, (name,))
        else:
            new_name = _folded(action.pairs[-1][1]) if action.pairs else ""
            names = {new_name, *self.history.parts(name), *self.history.users(name)}
            self._execute(subject, names, resolvable=True)
            if name in self._modules and not self.history.named(name):
                self._modules[new_name] = self._modules.pop(name)

    def _execute(
        self, subject: Located, names: Iterable[str], sql: str = "", *, resolvable: bool = False
    ) -> None:
        """Run a statement among the named objects, and keep what it makes of them."""
        self.validator.flush()
        before = self.history.closure(names, resolvable=resolvable)
        while isinstance(after := self._attempt(subject, before, sql), str):
            # A view or trigger can need what only the app has, such as a table-valued function.
            unresolved = [e for e in before if after.startswith(f"error in {e.kind} {e.name}: ")]
            if not unresolved or unresolved[0].kind not in ("view", "trigger"):
                raise self.validator.refusal(subject, after)
            self._leave_unchecked(unresolved[0], subject, after)
            before = [e for e in before if e != unresolved[0] and e.table != unresolved[0].name]
        self._derived += sum(len(e.sql) for e in after) - sum(len(e.sql) for e in before)
        if self._derived > _DERIVED_LIMIT:
            raise subject.error(f"the schema grows past the limit of {_DERIVED_LIMIT // MIB} MiB")
        self.history.replace(before, after)
        for entry in set(before) - set(after):
            self.doubts.pop(entry, None)

    def _attempt(self, subject: Located, before: list[Entry], sql: str) -> list[Entry] | str:
        setup = [*self._pragmas.values(), *map(creation_sql, before)]
        job = [*setup, sql or subject.statement.text, _ALL_ENTRIES]
        outcomes = self.validator.run(subject, [job])[0]
        errors = (outcome for outcome in outcomes if isinstance(outcome, str))
        return next(errors, None) or [from_sandbox(Entry._make(row)) for row in outcomes[-1]]

    def _leave_unchecked(self, entry: Entry, subject: Located, message: str) -> None:
        reason = (
            f"the effect of {subject.place} is unknown ({message}); declare it again after that"
        )
        key = ObjectKey(OBJECT_KINDS[entry.kind], Name(MAIN, fold_ascii(entry.name)))
        self.doubts[entry] = Unchecked(f"{entry.kind} {entry.name}", reason, key)

    def _write(self, subject: Located, head: re.Match[str]) -> None:
        if not _DUMPED_ROW.fullmatch(head.string, head.end()):
            self.validator.add(subject, syntax_only=True)
        if _folded(head["name"]) not in _CATALOG_NAMES:
            self.ignored["data statement"] += 1
            return
        # This is how a dump creates a virtual table.
        values = map(unquote, LEXER.tokens(head.string))
        creations = [found for found in map(HEAD.match, values) if found]
        if head.string[:6].lower() != "insert" or not creations:
            self._cannot_know(subject, "this edits the catalog by hand; declare its result instead")
            return
        for creation in creations:
            statement = subject.statement._replace(text=creation.string)
            self._create(Located(subject.label, statement), creation)

    def _other(self, subject: Located) -> None:
        cursor = Cursor(subject.statement.text)
        word = cursor.word()
        if word == "pragma":
            self.ignored["pragma"] += 1
            pragma = cursor.word()
            has_no_effect = pragma == "foreign_keys" and self.history.in_transaction
            if pragma in _RENAME_PRAGMAS and cursor.peek() and not has_no_effect:
                self._pragmas[pragma] = subject.statement.text
        elif word in _TRANSACTION_WORDS:
            self._transaction(word, cursor)
        else:
            self.ignored["data statement"] += 1

    def _transaction(self, word: str, cursor: Cursor) -> None:
        has_name = word in ("savepoint", "release") or "to" in cursor.words
        savepoint = _folded(cursor.pairs[-1][1]) if has_name else None
        if word in ("begin", "savepoint"):
            self.history.begin(savepoint)
        elif word == "rollback":
            self.history.rollback(savepoint)
        else:
            self.history.commit(savepoint)


def _folded(token: str) -> str:
    return fold_ascii(unquote(token))


def _entry(head: re.Match[str]) -> Entry:
    """Return the row that SQLite would store for a CREATE statement."""
    kind, name = head["kind"].lower(), unquote(head["name"])
    words = f"{head['variety'] or ''} {kind}".lstrip().upper()
    table = unquote(head["table"]) if head["table"] else name
    if kind == "trigger":
        cursor = Cursor(head.string[head.end() :])
        while cursor.word() not in ("on", ""):
            pass
        cursor.at += 2 * (cursor.peek(1) == ".")
        table = cursor.name()
    temporary = bool(head["temporary"]) or _folded(head["schema"] or "") == "temp"
    return Entry(
        kind, name, table, f"CREATE {words} {head.string[head.start('name') :]}", temporary
    )
