"""mautrix's `dbutil`, whose files start with the versions that they go between."""

import re

from smrt_diag.migrations.folder import Migration
from smrt_diag.migrations.scripts import Scripts
from smrt_diag.migrations.sifting import is_engine

_HEADER = re.compile(r"-- (?:v(?P<start>\d+) -> )?v(?P<end>\d+)\b")
# For one engine only: the next line, some lines, or the lines up to an end mark.
_ONLY = re.compile(
    r"\s*-- only: (?P<engine>\w+)"
    r"(?: for next (?P<count>\d+) lines| (?P<until>until))?(?P<commented>.*commented)?"
)


def arrange(scripts: Scripts) -> list[Migration]:
    """The file that starts at version 0 is the whole schema, for a new database."""
    steps = []
    for file in scripts.sql_files:
        if header := _HEADER.match(scripts.text(file)):
            migration = scripts.migration(file, header["end"])
            sql = migration.sql or ""
            steps.append(
                migration._replace(
                    sql=_for_engine(sql, scripts.engine),
                    kind="checkpoint" if header["start"] == "0" else "versioned",
                    transaction="none" if "\n-- transaction: off" in sql else "own",
                )
            )
    return sorted(steps, key=lambda step: (int(step.key), step.kind == "checkpoint"))


def _for_engine(sql: str, engine: str) -> str:
    lines = sql.split("\n")
    for place, line in enumerate(lines):
        if only := _ONLY.match(line):
            end = place + 1 + int(only["count"] or 1)
            if only["until"]:
                marks = (n for n in range(place, len(lines)) if "-- end only" in lines[n])
                end = next(marks, len(lines))
            for number in range(place + 1, min(end, len(lines))):
                if not is_engine(only["engine"], engine):
                    lines[number] = ""
                elif only["commented"]:
                    lines[number] = lines[number].lstrip().removeprefix("--")
    return "\n".join(lines)
