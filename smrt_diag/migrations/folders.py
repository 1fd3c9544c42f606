"""Reading a folder of migrations as its tool would: which files run, in what order."""

import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from smrt_diag.migrations.folder import Folder, Migration
from smrt_diag.migrations.history import History, Layout
from smrt_diag.migrations.scripts import Scripts, is_code, is_sql
from smrt_diag.migrations.sifting import is_engine, sift
from smrt_diag.migrations.table import HISTORIES

_FILES_SEARCHED_FOR_SIGNS = 20
_CHANGELOG_SUFFIXES = (".xml", ".yaml", ".yml", ".json")


def read_folder(path: Path, root: Path, engine: str, history: History | None = None) -> Folder:
    """Read a folder, or one file, for an engine. Messages name files from `root`.

    It is read as by `history`, or else as by the tool that it is recognised to belong to.
    """
    scripts = Scripts(path, root, engine)
    if not path.is_dir():
        return _read_file(path, scripts)
    sift(scripts)
    history = history or recognise(scripts)
    if history:
        steps = _arrange(scripts, history)
        is_certain = history.layout.markers and not history.layout.is_plain
        # Otherwise, scripts of which the tool would run none only borrow its habits.
        if steps or is_certain or not scripts.sql_files:
            return _folder(path, scripts, history, steps)
    if inner := _inner_folder(scripts):
        return inner
    from smrt_diag.migrations.plain import arrange

    scripts.layout = Layout()
    return _folder(path, scripts, None, arrange(scripts))


def recognise(scripts: Scripts) -> History | None:
    """Return the tool that a folder belongs to, if its files show that."""
    at_top = [file for file in scripts.sql_files if file.parent == scripts.home]
    comments = "\n".join(
        comment
        for file in at_top[:_FILES_SEARCHED_FOR_SIGNS]
        for comment in re.findall(r"^--[ \t]*(.*)", scripts.text(file), re.MULTILINE)
    )
    paths = "\n".join(scripts.files.values())
    # Anyone may write "-- depends:" or "-- up migration", so a comment is the weakest clue.
    is_flat = len(at_top) == len(scripts.sql_files)
    clues: tuple[Callable[[Layout], bool], ...] = (
        lambda layout: _has_marker(scripts.home, layout),
        lambda layout: _starts_a_line(layout.own_name, paths),
        lambda layout: (is_flat or not layout.is_plain) and _starts_a_line(layout.sign, comments),
    )
    for history in HISTORIES:
        if not history.layout.is_plain and any(clue(history.layout) for clue in clues):
            return history
    for clue in clues:
        for history in HISTORIES:
            if history.layout.is_plain and clue(history.layout) and _fits(scripts, history):
                return history
    return None


def _starts_a_line(pattern: str, lines: str) -> bool:
    return bool(pattern and re.search(f"^(?:{pattern})", lines, re.IGNORECASE | re.MULTILINE))


def _has_marker(home: Path, layout: Layout) -> bool:
    for marker in layout.markers:
        # A file outside speaks only for the folder that the tool would use.
        is_outside = marker.startswith("..")
        if (not is_outside or home.name in ("migrations", "deploy")) and any(home.glob(marker)):
            return True
    return False


def _fits(scripts: Scripts, history: History) -> bool:
    """Say whether the tool would run some files, and pass over no numbered one that is as deep."""
    pattern = re.compile(history.layout.file_name, re.IGNORECASE)
    paths = scripts.files.values()
    depths = {within.count("/") for within in paths if pattern.fullmatch(within)}
    return bool(depths) and all(
        pattern.fullmatch(within)
        for within in paths
        if is_sql(within) and within[0].isdigit() and within.count("/") <= min(depths)
        if "/" not in within or not history.layout.markers
    )


def _arrange(scripts: Scripts, history: History) -> list[Migration]:
    scripts.layout = history.layout
    if not history.layout.arrange:
        return scripts.by_layout()
    steps: list[Migration] = resolve_name(history.layout.arrange)(scripts)
    return steps


def _read_file(path: Path, scripts: Scripts) -> Folder:
    """One file has no history, unless it is a changelog."""
    is_changelog = path.suffix.lower() in _CHANGELOG_SUFFIXES
    if is_changelog or re.match(r"\s*--\s*liquibase formatted", scripts.text(path), re.IGNORECASE):
        liquibase = next(history for history in HISTORIES if history.tool == "Liquibase")
        return _folder(path, scripts, liquibase, _arrange(scripts, liquibase))
    return _folder(path, scripts, None, [scripts.migration(path)])


def _inner_folder(scripts: Scripts) -> Folder | None:
    """Read the migrations inside a tool's own folder, such as `prisma/`, or in this engine's."""
    homes = {file.parent for file in scripts.sql_files}
    is_by_engine = len(homes) == 1 and is_engine(min(homes).name, scripts.engine)
    inner = min(homes) if is_by_engine else scripts.home / "migrations"
    if not inner.is_dir() or inner.resolve() == scripts.home.resolve():
        return None
    folder = read_folder(inner, scripts.root, scripts.engine)
    if folder.history is None:
        return None
    beside = [file for file in scripts.sql_files if not file.is_relative_to(inner)]
    scripts.leave_out(beside, f"file outside {folder.history.tool}'s migrations")
    return folder._replace(left_out=scripts.left_out | folder.left_out)


def _folder(
    path: Path, scripts: Scripts, history: History | None, steps: list[Migration]
) -> Folder:
    """Make the result, with a reason for each script that is no step."""
    used = {step.file for step in steps}
    unused = [file for file, within in scripts.files.items() if is_sql(within) and file not in used]
    if history:
        scripts.leave_out(unused, f"file that {history.tool} does not run")
        # A project's own runner may run these beside the tool's files, and no history has them.
        code = [
            scripts.migration(file)._replace(kind="callback")
            for file, within in scripts.files.items()
            if history.layout.is_plain and _is_numbered_code(within) and file not in used
        ]
        steps = steps + code
    left_out = {file: reason for file, reason in scripts.left_out.items() if file not in used}
    return Folder(
        path,
        scripts.root,
        scripts.engine,
        history,
        steps,
        left_out,
        scripts.settings,
        scripts.skips_older,
    )


def _is_numbered_code(within: str) -> bool:
    return within[0].isdigit() and "/" not in within and is_code(within)
