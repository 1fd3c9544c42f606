"""A project's Alembic revision graph, from parsed files. Neither env.py nor a revision runs."""

import ast
import configparser
import os
import re
import sys
import tomllib
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from smrt_diag.codes.migrations import ALEMBIC_UNREADABLE
from smrt_diag.errors import SourceError
from smrt_diag.model import Name
from smrt_diag.system.textfiles import SCHEMA_LIMIT, display_path, read_text

DEFAULT_TABLE = "alembic_version"

_INI_FILES = ("alembic.ini", "migrations/alembic.ini", "alembic/alembic.ini")
_SEPARATORS = {"space": " ", "newline": "\n", "os": os.pathsep, ":": ":", ";": ";"}
_LINKS = ("revision", "down_revision", "depends_on", "branch_labels")
_PARSED = "<alembic file>"

# Parsing warns about things like "\d" in the user's strings, which are not ours to report.
warnings.filterwarnings("ignore", module=_PARSED)


class AlembicConfig(NamedTuple):
    root: Path
    script_folder: Path
    version_folders: tuple[Path, ...]
    recursive: bool


class VersionTable(NamedTuple):
    """Where env.py has Alembic keep its stamps, as far as its literals tell."""

    name: str | None = DEFAULT_TABLE  # None if it is worked out
    schema: str | None = None

    def may_be(self, table: Name) -> bool:
        """Say whether a live table could be this one, given what the literals leave open."""
        has_name = self.name in (None, DEFAULT_TABLE, table.name)
        return has_name and (not self.schema or table.schema in ("", self.schema))


class RevisionFile(NamedTuple):
    revision: str
    down_revisions: tuple[str, ...]
    depends_on: tuple[str, ...]
    branch_labels: tuple[str, ...]
    message: str
    label: str  # the path from the project root
    source: str

    @property
    def title(self) -> str:
        return f"{self.revision} ({self.message})" if self.message else self.revision


class RevisionGraph:
    """The revisions by id, and their order."""

    def __init__(self, files: Collection[RevisionFile]) -> None:
        from alembic.script.revision import Revision, RevisionError, RevisionMap

        self.files = _by_id(files)
        self._map = RevisionMap(
            lambda: (
                Revision(f.revision, f.down_revisions or None, f.depends_on, f.branch_labels)
                for f in files
            )
        )
        try:
            self.heads: tuple[str, ...] = tuple(sorted(self._map.heads))
        except RevisionError as error:
            raise _unreadable(f"the Alembic revisions do not form a history: {error}") from None

    @property
    def has_unlabelled_heads(self) -> bool:
        """Whether there are several heads that labels do not mark as intended branches."""
        heads = (self._map.get_revision(head) for head in self.heads)
        labels = [frozenset(head.branch_labels) for head in heads if head]
        return len(set(labels)) < len(labels)

    def pending(self, stamps: Collection[str]) -> list[RevisionFile]:
        """Return what `upgrade heads` would run on a database with these stamps, in order."""
        # One by one, since Alembic refuses a set in which one revision implies another.
        applied = {name for stamp in stamps for name in self._up_to(stamp)}
        return [self.files[name] for name in self._up_to("heads") if name not in applied]

    def _up_to(self, revision: str) -> list[str]:
        newest_first = self._map.iterate_revisions(revision, "base", implicit_base=True)
        return [found.revision for found in newest_first][::-1]


def load_revisions(root: Path) -> RevisionGraph | None:
    """Return the project's revisions, or None if it has no Alembic configuration."""
    config = find_config(root)
    return read_graph(config) if config else None


def find_config(root: Path) -> AlembicConfig | None:
    """Read alembic.ini over `[tool.alembic]`, as Alembic does."""
    ini = next((root / name for name in _INI_FILES if (root / name).exists()), None)
    options = _toml_options(root) | (_ini_options(ini, root) if ini else {})
    if not ini and not options:
        return None
    bases = (root, ini.parent) if ini else (root,)
    if location := options.get("script_location"):
        script_folder = _folder(str(location), bases)
    elif ini and ini.parent != root:  # Flask-Migrate keeps the file beside env.py
        script_folder = ini.parent
    else:
        raise _unreadable("the Alembic configuration has no script_location")
    if not script_folder.is_dir():
        label = display_path(script_folder, root)
        raise _unreadable(f"Alembic's script_location, {label}, is not a folder of the project")
    folders = tuple(_folder(location, bases) for location in _version_locations(options))
    recursive = options.get("recursive_version_locations") in (True, "true")
    return AlembicConfig(root, script_folder, folders or (script_folder / "versions",), recursive)


def read_graph(config: AlembicConfig) -> RevisionGraph:
    return RevisionGraph([_read_revision(path, config.root) for path in _revision_paths(config)])


def version_table(config: AlembicConfig) -> VersionTable:
    """Read `version_table` and `version_table_schema` from the calls in env.py."""
    path = config.script_folder / "env.py"
    if not path.exists():
        return VersionTable()
    label = display_path(path, config.root)
    tree = _parse(read_text(path, label), label)
    constants = _assignments(tree)
    given = {node.arg: node.value for node in ast.walk(tree) if isinstance(node, ast.keyword)}

    def setting(key: str, default: str | None) -> str | None:
        value = given.get(key, ast.Constant(None))
        if isinstance(value, ast.Name):
            value = constants.get(value.id, value)
        if not isinstance(value, ast.Constant):
            return None
        return str(value.value) if value.value else default

    return VersionTable(
        setting("version_table", DEFAULT_TABLE), setting("version_table_schema", None)
    )


def _unreadable(message: str) -> SourceError:
    return SourceError(message, ALEMBIC_UNREADABLE)


def _ini_options(path: Path, root: Path) -> dict[str, Any]:
    label = display_path(path, root)
    parser = configparser.ConfigParser({"here": path.parent.as_posix().replace("%", "%%")})
    try:
        parser.read_string(read_text(path, label))
        # Only these are expanded: sqlalchemy.url often holds a "%" or a token that env.py fills.
        wanted = re.compile(
            "script_location|path_separator|(recursive_)?version_(locations|path_separator)"
        )
        return {k: parser["alembic"][k] for k in parser.options("alembic") if wanted.fullmatch(k)}
    except configparser.NoSectionError:
        raise _unreadable(f"{label} has no [alembic] section") from None
    except configparser.InterpolationError as error:
        raise _unreadable(f"{label}: cannot expand the % in {error.option}") from None
    except configparser.Error as error:
        # The parser's own message quotes the line, which may be the database URL.
        position = f"{label}:{_line_of(error)}"
        raise _unreadable(f"{position} is not valid INI, or repeats a name") from None


def _line_of(error: configparser.Error) -> int:
    if line := getattr(error, "lineno", None):
        return int(line)
    bad_lines = getattr(error, "errors", None)
    return int(bad_lines[0][0]) if bad_lines else 1


def _toml_options(root: Path) -> dict[str, Any]:
    path = root / "pyproject.toml"
    if not path.exists() or "alembic" not in (text := read_text(path, path.name)):
        return {}
    try:
        options = tomllib.loads(text).get("tool", {}).get("alembic", {})
        return {key: _expanded(value, root) for key, value in options.items()}
    except (tomllib.TOMLDecodeError, AttributeError, RecursionError) as error:
        raise _unreadable(f"cannot read [tool.alembic] in pyproject.toml: {error}") from None


def _expanded(value: Any, root: Path) -> Any:
    if isinstance(value, list):
        return [_expanded(item, root) for item in value]
    if isinstance(value, str):
        return root.as_posix().join(part.replace("%%", "%") for part in value.split("%(here)s"))
    return value


def _version_locations(options: dict[str, Any]) -> list[str]:
    locations = options.get("version_locations") or []
    if isinstance(locations, str):
        name = options.get("path_separator") or options.get("version_path_separator")
        # Alembic's own template once put a comment after the value.
        separator = _SEPARATORS.get(str(name).partition("#")[0].strip())
        locations = locations.split(separator) if separator else re.split(", *| +", locations)
    return [str(location).strip() for location in locations if str(location).strip()]


def _folder(location: str, bases: tuple[Path, ...]) -> Path:
    """Return the folder that a location names under the first base that has it."""
    if ":" in location and not Path(location).is_absolute():  # package:folder
        package, *parts = location.split(":")
        location = "/".join((*package.split("."), *parts))
        bases = (*bases, bases[0] / "src")
    candidates = [base / location.replace("\\", "/") for base in bases]
    return next((found for found in candidates if found.is_dir()), candidates[0])


def _revision_paths(config: AlembicConfig) -> Iterator[Path]:
    seen = set()
    for folder in config.version_folders:
        for path in sorted(folder.glob("**/*.py" if config.recursive else "*.py")):
            if not path.name.startswith((".#", "._", "__init__")) and path.resolve() not in seen:
                seen.add(path.resolve())
                yield path


def _read_revision(path: Path, root: Path) -> RevisionFile:
    label = display_path(path, root)
    source = read_text(path, label, SCHEMA_LIMIT)
    tree = _parse(source, label)
    assigned = _assignments(tree)
    revision, down, depends_on, labels = (_names(assigned.get(key), key, label) for key in _LINKS)
    if len(revision) != 1:
        raise _unreadable(f"{label} is among the Alembic revisions but sets no `revision`")
    message = (ast.get_docstring(tree) or "").partition("\n")[0]
    return RevisionFile(revision[0], down, depends_on, labels, message, label, source)


def _parse(source: str, label: str) -> ast.Module:
    try:
        return ast.parse(source, _PARSED)
    except SyntaxError as error:
        python = "Python {}.{}".format(*sys.version_info)  # the project may use a newer one
        raise _unreadable(f"{label}:{error.lineno} is not valid {python}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise _unreadable(f"{label} is nested too deeply to parse") from None


def _assignments(tree: ast.Module) -> dict[str, ast.expr]:
    """Return the value last assigned to each name at the top of a module."""
    found = {}
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for target in targets:
                if isinstance(target, ast.Name):
                    found[target.id] = node.value
    return found


def _names(node: ast.expr | None, key: str, label: str) -> tuple[str, ...]:
    """Evaluate None, a string, or a sequence of strings."""
    if node is None or (isinstance(node, ast.Constant) and not node.value):
        return ()
    items = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    names = [i.value for i in items if isinstance(i, ast.Constant) and isinstance(i.value, str)]
    if len(names) != len(items):
        raise _unreadable(f"{label}:{node.lineno}: `{key}` is not a literal, and no code is run")
    return tuple(names)


def _by_id(files: Collection[RevisionFile]) -> dict[str, RevisionFile]:
    """Index the files, refusing what Alembic would only warn about before it fails."""
    by_id: dict[str, RevisionFile] = {}
    for file in files:
        if (first := by_id.setdefault(file.revision, file)) is not file:
            raise _unreadable(f"{first.label} and {file.label} are both revision {file.revision}")
    known = {*by_id, *(label for file in files for label in file.branch_labels)}
    for file in files:
        for name in (*file.down_revisions, *file.depends_on):
            if name not in known:
                raise _unreadable(f"{file.label} follows revision {name}, which no file has")
    return by_id
