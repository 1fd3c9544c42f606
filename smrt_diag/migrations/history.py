"""The description of a migration tool."""

import re
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from smrt_diag.migrations.progress import Progress
    from smrt_diag.rows.reader import RowReader


class Layout(NamedTuple):
    """How a tool keeps its SQL files. Patterns are regular expressions, in any letter case."""

    marker_file: str = ""  # a file in the folder that only this tool has
    scripts_folder: str = ""  # the subfolder beside the marker, which the user may name instead
    file_name: str = ""  # the start of a file name that only this tool uses
    undo_file: str = ""  # the start of the name of a file that undoes a migration
    other_folders: tuple[str, ...] = ()  # subfolders whose SQL is no migration
    up_marker: str = ""  # what follows `--` on the line that starts a file's up section
    down_marker: str = ""  # the same for the down section

    def home(self, folder: Path) -> Path:
        """Return the folder that would hold the marker file."""
        is_subfolder = self.scripts_folder and folder.name == self.scripts_folder
        return folder.parent if is_subfolder else folder

    def matches(self, folder: Path, files: Sequence[Path]) -> bool:
        if self.marker_file:
            return (self.home(folder) / self.marker_file).exists()
        if self.file_name:
            pattern = re.compile(self.file_name, re.IGNORECASE)
            return any(pattern.match(file.name) for file in files)
        return False


class History(NamedTuple):
    """A migration tool. Its code is named by dotted names, and imported when it is needed."""

    tool: str
    # The tables that it keeps for itself, the history table first. They are in lower case, and
    # one that ends in `*` is a prefix.
    tables: tuple[str, ...] = ()
    layout: Layout = Layout()
    order: str = ""  # a function (home folder, files in natural order) -> the files that run
    reader: str = ""  # a function (RowReader, project root) -> Progress, or None if not in use
    app_declares_tables: bool = False  # so one that is declared and missing is drift

    def ordered(self, folder: Path, files: list[Path]) -> list[Path]:
        """Return the files that the tool would run on a new database, in its order."""
        if not self.order:
            return files
        in_order: list[Path] = resolve_name(self.order)(self.layout.home(folder), files)
        return in_order

    def progress(self, reader: "RowReader", root: Path) -> "Progress | None":
        """Return how far the tool has taken the database, or None if it is not in use."""
        if not self.reader:
            return None
        progress: Progress | None = resolve_name(self.reader)(reader, root)
        return progress
