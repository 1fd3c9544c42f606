"""Finding a project's folder of migrations when none is named."""

from pathlib import Path

from smrt_diag.dialect import Session
from smrt_diag.migrations.folders import read_folder
from smrt_diag.migrations.ledger import history_tables, read_standing
from smrt_diag.migrations.standing import Standing
from smrt_diag.migrations.table import COMMON_PLACES, HISTORIES
from smrt_diag.model import Schema

_NOT_THE_PROJECTS = ("node_modules", "vendor")


def find_folders(root: Path, engine: str) -> list[Path]:
    """Return the folders in the usual places that hold migrations for an engine."""
    places = {place: history for history in HISTORIES for place in history.layout.places}
    found = []
    for place in dict.fromkeys((*places, *COMMON_PLACES)):
        for path in sorted(root.glob(place)) if place != "." else [root]:
            top = path.relative_to(root).parts[:1]
            if not path.is_dir() or any(
                name[0] == "." or name in _NOT_THE_PROJECTS for name in top
            ):
                continue
            # These may hold anything, and be large, so they are not read on the off chance.
            if place in (".", "db", "sqitch") and not (path / "sqitch.plan").exists():
                continue
            folder = read_folder(path, root, engine)
            if folder.steps and (folder.history or place in COMMON_PLACES):
                found.append(folder.path)
    return list(dict.fromkeys(found))


def project_standing(session: Session, live: Schema, root: Path, engine: str) -> Standing | None:
    """Hold the database against the project's folder, or else say what a history says by itself.

    Of several folders, the one with the most applied migrations is taken.
    """
    if not any(history_tables(session, live)):
        return None
    standings = [
        standing
        for path in find_folders(root, engine)
        if (standing := read_standing(session, live, read_folder(path, root, engine)))
    ]
    best = max(standings, key=lambda standing: standing.applied or 0, default=None)
    return best or read_standing(session, live, None)
