"""The table of the kinds of source, and choosing the one that the user named."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal, NamedTuple

from smrt_diag.connection.context import Context
from smrt_diag.connection.urls import names_database, parse_target
from smrt_diag.dialect import Target
from smrt_diag.errors import SourceError
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.system.textfiles import display_path
from smrt_diag.tools.table import Input

_MODELS_SPEC = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
_MODELS_FILE = re.compile(r"(?:\./)?([\w/]+)\.py:([\w.]+)")
_NOT_SOURCES = {
    ".py": "name SQLAlchemy models as module:attribute, such as app.models:Base",
    ".prisma": "name Prisma's migrations folder",
    **dict.fromkeys((".gz", ".zip", ".zst", ".xz", ".bz2"), "unpack it first"),
    **dict.fromkeys((".rb", ".ts", ".js"), "name the SQL migrations, or a dump of the schema"),
}

Origin = Literal["argument", "config", "default"]


class Named:
    """Whatever the user gave as the schema source: text, a path, an object, or None."""

    def __init__(self, value: object, origin: Origin, root: Path) -> None:
        self.value, self.origin, self.root = value, origin, root
        self.text = os.fspath(value).strip() if isinstance(value, str | os.PathLike) else ""
        # Unlike `Path`'s methods, these never raise, not even for a URL too long to be a file name.
        self.path = Path(os.path.normpath(root / os.path.expanduser(self.text)))  # noqa: PTH111
        self.exists = bool(self.text) and os.path.exists(self.path)  # noqa: PTH110
        self._target: Target | None = None

    @property
    def path_label(self) -> str:
        return display_path(self.path, self.root)

    def target(self) -> Target:
        """Return the database that it names. Reading a file's header starts a process, so once."""
        if self._target is None:
            self._target = parse_target(self.text or self.value, self.root)
        return self._target

    def is_file_of(self, suffix: str) -> bool:
        return self.exists and self.path.suffix.lower() == suffix and not self.path.is_dir()


class Caveat(NamedTuple):
    """A reason not to trust the tools that read an input."""

    input: Input
    why: str


class SourceKind(NamedTuple):
    """One kind of source. Its module is imported only when it is the one in use.

    The module has `load(choice, context)`, and may have `caveats(choice, context)`.
    """

    name: str
    label_of: Callable[[Named], str | None]  # how reports name it, or None if it is another kind
    module: str


class SourceChoice(NamedTuple):
    kind: SourceKind
    named: Named
    label: str  # safe to show

    def load(self, context: Context) -> DeclaredSource:
        """Read the source, for the engine of the context's database. The caller closes it."""
        source: DeclaredSource = resolve_name(self.kind.module).load(self, context)
        return source

    def caveats(self, context: Context) -> list[Caveat]:
        """Say what would make answers from this source misleading, without loading it."""
        find = getattr(resolve_name(self.kind.module), "caveats", None)
        return find(self, context) if find else []


def _manifest(named: Named) -> str | None:
    if named.value is None:
        return "the s-m-r-t manifests"
    return named.path_label if named.is_file_of(".json") else None


def _sql(named: Named) -> str | None:
    if named.is_file_of(".sql") or (named.exists and named.path.is_dir()):
        return named.path_label
    is_plain_file = named.exists and named.path.suffix.lower() not in _NOT_SOURCES
    if is_plain_file and not names_database(named.text, named.root):
        return named.path_label
    return None


def _database(named: Named) -> str | None:
    module = type(named.value).__module__
    is_engine = module.startswith(("sqlalchemy.engine", "sqlalchemy.ext.asyncio"))
    if is_engine or (named.text and names_database(named.text, named.root)):
        return named.target().display_url
    return None


def _models(named: Named) -> str | None:
    if not named.text:
        return "the SQLAlchemy models"
    if as_file := _MODELS_FILE.fullmatch(named.text):
        return f"{as_file[1].replace('/', '.')}:{as_file[2]}"
    return named.text if _MODELS_SPEC.fullmatch(named.text) else None


# The first that recognises what was named wins.
KINDS = (
    SourceKind("manifest", _manifest, "smrt_diag.smrt.manifests.source"),
    SourceKind("sql", _sql, "smrt_diag.sources.sql_files"),
    SourceKind("database", _database, "smrt_diag.sources.database"),
    SourceKind("models", _models, "smrt_diag.sources.sqlalchemy.source"),
)


def choose_source(context: Context) -> SourceChoice:
    """Say which source wins, without loading it: the argument, the settings, or the default."""
    named = _named(context)
    if named.text == "-" or (named.exists and not (named.path.is_dir() or named.path.is_file())):
        raise SourceError("the schema source cannot be a pipe or a device; save it as a file")
    for kind in KINDS:
        if label := kind.label_of(named):
            return SourceChoice(kind, named, label)
    if named.exists:
        advice = _NOT_SOURCES[named.path.suffix.lower()]
        raise SourceError(f"{named.path_label} cannot be the schema source; {advice}")
    # Not echoed unless it is plainly a file name: it may be a mistyped URL with a password.
    shown = f" {named.path_label}" if re.fullmatch(r"[^:@=]*", named.text) else ""
    raise SourceError(
        f"the schema source{shown} is no file or folder, database URL or module:attribute"
    )


def _named(context: Context) -> Named:
    is_blank = isinstance(context.schema, str) and not context.schema.strip()
    if context.schema is not None and not is_blank:
        return Named(context.schema, "argument", context.root)
    if context.settings.schema:
        return Named(context.settings.schema, "config", context.root)
    return Named(None, "default", context.root)
