"""The scripts in a folder, and making migrations of them by a tool's layout."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from smrt_diag.errors import SourceError
from smrt_diag.migrations.dump_rows import without_rows
from smrt_diag.migrations.folder import Migration
from smrt_diag.migrations.history import Layout
from smrt_diag.migrations.table import HISTORIES
from smrt_diag.system.textfiles import MIB, SCHEMA_LIMIT, display_path, read_text

MAX_FOLDER_ENTRIES = 100_000

_SQL_SUFFIXES = (".sql", ".psql", ".pgsql", ".ddl")
_CODE_SUFFIX = r"\.(go|py|[cm]?[jt]s|rb|java|kt|scala|php|exs)$"
_ENDING = r"(/up|/migration|\.up)?\.\w+$"
_ANY_CASE = re.IGNORECASE | re.MULTILINE


def any_tools(field: str) -> str:
    """Return a pattern that matches what a field of any tool's layout does."""
    return "|".join(filter(None, (getattr(history.layout, field) for history in HISTORIES)))


_STATEMENT_END = any_tools("statement_end")


class Scripts:
    """A folder's files while it is being read. A tool's `arrange` function is given this."""

    def __init__(self, path: Path, root: Path, engine: str) -> None:
        is_folder = path.is_dir()
        self.home = path if is_folder else path.parent
        self.root, self.engine = root, engine
        self.layout = Layout()
        # The files that may be migrations, each with its path within the folder.
        self.files = dict(_walk(path)) if is_folder else {path: path.name}
        self.left_out: dict[Path, str] = {}
        self.settings: dict[str, str] = {}
        self.skips_older = False
        self._base = root if path.is_relative_to(root) else path.parent
        self._home_label = f"{display_path(self.home, self._base)}/".removeprefix("./")
        self._texts: dict[Path, str] = {}
        self._room = SCHEMA_LIMIT

    @property
    def sql_files(self) -> list[Path]:
        return [file for file, within in self.files.items() if is_sql(within)]

    def label(self, file: Path) -> str:
        if within := self.files.get(file):
            return self._home_label + within  # much faster, for thousands of files
        return display_path(file, self._base)

    def text(self, file: Path) -> str:
        if file not in self._texts:
            self._texts[file] = read_text(file, self.label(file), SCHEMA_LIMIT, without_rows)
            self._room -= len(self._texts[file])
            if self._room < 0:
                limit = SCHEMA_LIMIT // MIB
                raise SourceError(f"{self.label(self.home)} holds more than {limit} MiB of SQL")
        return self._texts[file]

    def leave_out(self, files: Iterable[Path], reason: str) -> None:
        for file in list(files):
            self.left_out[file] = reason
            self.files.pop(file, None)

    def migration(self, file: Path, key: str = "") -> Migration:
        """Read a file as one migration."""
        layout = self.layout
        within = self.files.get(file, file.name)
        name = re.sub(_ENDING, "", within, flags=re.IGNORECASE)
        has_sql = not is_code(within)
        text = self.text(file) if has_sql or layout.no_transaction else ""
        opts_out = layout.no_transaction and re.search(layout.no_transaction, text, _ANY_CASE)
        fills_in = layout.placeholder and re.search(layout.placeholders_on, text, _ANY_CASE)
        return Migration(
            name,
            file,
            self.label(file),
            up_sql(text, layout if layout != Layout() else None) if has_sql else None,
            key or name,
            "none" if opts_out else layout.transaction,
            placeholder=re.compile(layout.placeholder) if fills_in else None,
        )

    def by_layout(self) -> list[Migration]:
        """Read the files that have the layout's kind of name, in its order."""
        layout = self.layout
        pattern = re.compile(layout.file_name, re.IGNORECASE)
        migrations = []
        for file, within in self.files.items():
            if named := pattern.fullmatch(within):
                key = layout.key(named["key"]) if "key" in pattern.groupindex else ""
                migrations.append(self.migration(file, key))
        return sorted(migrations, key=layout.order)


def is_sql(file_name: str) -> bool:
    return file_name.lower().endswith(_SQL_SUFFIXES)


def is_code(file_name: str) -> bool:
    return not is_sql(file_name) and re.search(_CODE_SUFFIX, file_name) is not None


def up_sql(text: str, layout: Layout | None) -> str:
    """Blank a file's down sections and end its statements, keeping the line numbers.

    Without a layout, the sections are those of any tool whose sign the file has.
    """
    if "--" not in text:
        return text
    for marking in [layout] if layout else _marking_layouts(text):
        if marking.down_marker:
            text = _without_down_sections(text, marking)
    return re.sub(_STATEMENT_END, r";\g<0>", text, flags=_ANY_CASE)


def _marking_layouts(text: str) -> list[Layout]:
    comments = "\n".join(re.findall(r"--(.*)", text))
    return [
        layout
        for layout in (history.layout for history in HISTORIES)
        if layout.down_marker
        if re.search(rf"^[ \t]*(?:{layout.sign or layout.down_marker})", comments, _ANY_CASE)
    ]


def _without_down_sections(text: str, layout: Layout) -> str:
    markers = rf"^[ \t]*--[ \t]*(?:(?P<down>{layout.down_marker})|{layout.up_marker or '(?!)'})"
    kept = []
    start, is_up = 0, True
    for marker in re.finditer(markers, text, _ANY_CASE):
        section = text[start : marker.start()]
        kept.append(section if is_up else "\n" * section.count("\n"))
        start, is_up = marker.start(), marker["down"] is None
    if is_up:
        kept.append(text[start:])
    return "".join(kept)


def _walk(folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file that is not hidden, with its path within. A linked folder is visited once."""

    def refuse(error: OSError) -> None:
        raise SourceError(f"cannot read the folder {Path(error.filename).name}: {error.strerror}")

    entries = 0
    seen: set[tuple[int, int]] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        status = here.stat()
        if (identity := (status.st_dev, status.st_ino)) in seen:
            folders.clear()
            continue
        seen.add(identity)
        entries += len(folders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            raise SourceError(f"{folder.name} holds more than {MAX_FOLDER_ENTRIES:,} entries")
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        prefix = here.parts[len(folder.parts) :]
        for name in sorted(names):
            if not name.startswith("."):
                yield here / name, "/".join((*prefix, name))
