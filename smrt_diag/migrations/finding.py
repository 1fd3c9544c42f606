"""Finding the migration tools that a project uses, and their folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from smrt_diag.connection.context import Context
from smrt_diag.dialect import Session
from smrt_diag.migrations.folder import Folder
from smrt_diag.migrations.folders import read_folder
from smrt_diag.migrations.ledger import history_tables, read_standing
from smrt_diag.migrations.pointers import pointed_at
from smrt_diag.migrations.standing import Standing
from smrt_diag.migrations.table import COMMON_PLACES, HISTORIES
from smrt_diag.model import Schema

_NOT_THE_PROJECTS = (".", "node_modules", "vendor")
# These may hold anything, and be large, so they are read only if a tool has marked them.
_BROAD_PLACES = (".", "db", "sqitch")


def named_folders(context: Context) -> list[Path]:
    """Return the folders and changelogs among the call's schema sources, or the settings'."""
    named = context.schema or context.settings.schema
    sources = named if isinstance(named, list | tuple) else [named]
    texts = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    # Unlike `Path`'s methods, these never raise, not even for a URL too long to be a file name.
    root = context.code_root
    paths = [os.path.normpath(root / os.path.expanduser(text)) for text in texts if text]  # noqa: PTH111
    return [Path(p) for p in paths if os.path.isdir(p) or p.endswith((".xml", ".yaml", ".yml"))]  # noqa: PTH112


def project_standing(
    session: Session, live: Schema, root: Path, engine: str, named: Sequence[Path] = ()
) -> Standing | None:
    """Hold the database against a folder, or else say what its history says by itself.

    Of the named folders, or without any of those in the usual places, the one with the most
    applied migrations is taken.
    """
    if not (named or any(history_tables(session, live))):
        return None
    folders = [read_folder(path, root, engine) for path in named] or usual_folders(root, engine)
    standings = [found for folder in folders if (found := read_standing(session, live, folder))]
    if not named:
        # A folder of which nothing is applied, beside rows of other names, is another database's.
        standings = [found for found in standings if found.applied or not found.ahead]
    best = max(standings, key=lambda standing: standing.applied or 0, default=None)
    return best or read_standing(session, live, None)


def usual_folders(root: Path, engine: str) -> Iterator[Folder]:
    """Yield the folders in the usual places that hold migrations for an engine."""
    for path in pointed_at(root, os.environ):
        if path.is_dir():
            yield read_folder(path, root, engine)
    places = [place for history in HISTORIES for place in history.layout.places]
    for place in dict.fromkeys((*places, *COMMON_PLACES)):
        for path in [root] if place == "." else sorted(root.glob(place)):
            is_foreign = place[0] == "*" and path.relative_to(root).parts[0].startswith(
                _NOT_THE_PROJECTS
            )
            is_unmarked = place in _BROAD_PLACES and not (path / "sqitch.plan").exists()
            if path.is_dir() and not (is_foreign or is_unmarked):
                folder = read_folder(path, root, engine)
                if folder.steps and (folder.history or place in COMMON_PLACES):
                    yield folder
