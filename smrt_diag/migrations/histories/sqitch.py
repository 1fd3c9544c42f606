"""Sqitch: a plan lists the changes, and `deploy/` has a script for each."""

import re
from pathlib import Path

from smrt_diag.system.textfiles import read_text

_PLAN = "sqitch.plan"
_ENTRY = re.compile(r"^[ \t]*\+?([^\s%#]\S*)", re.MULTILINE)  # a change, or a tag with its "@"


def order(home: Path, files: list[Path]) -> list[Path]:
    entries = _ENTRY.findall(read_text(home / _PLAN, _PLAN))
    return [
        _script(home / "deploy", entry, entries[place + 1 :])
        for place, entry in enumerate(entries)
        if not entry.startswith("@")
    ]


def _script(deploy: Path, change: str, later_entries: list[str]) -> Path:
    """A change that is reworked later keeps this script under the name of a tag between the two."""
    if change in later_entries:
        for entry in later_entries[: later_entries.index(change)]:
            tagged = deploy / f"{change}{entry}.sql"
            if entry.startswith("@") and tagged.exists():
                return tagged
    return deploy / f"{change}.sql"
