"""A SQL file, or a folder of migrations, as the declared schema."""

from pathlib import Path

from smrt_diag.connection.context import Context
from smrt_diag.errors import SourceError
from smrt_diag.migrations.folders import is_sql, migration_files, without_down_sections
from smrt_diag.model import Script, Unchecked
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.sources.kinds import SourceChoice
from smrt_diag.system.textfiles import MIB, SCHEMA_LIMIT, display_path, read_text

SQL_PROVENANCE = "declared (SQL)"


def load(choice: SourceChoice, context: Context) -> DeclaredSource:
    return load_sql(choice.named.path, context.root)


def load_sql(path: Path, root: Path) -> DeclaredSource:
    """Read a file, or a folder's migrations in order. Messages name files from `root`."""
    source = DeclaredSource(display_path(path, root), SQL_PROVENANCE)
    base = root if path.is_relative_to(root) else path.parent
    room = SCHEMA_LIMIT
    files = migration_files(path) if path.is_dir() else [path]
    for file in files:
        label = display_path(file, base)
        if file != path and not is_sql(file.name):
            reason = "this migration is code, which is never run; declare its result in SQL"
            source.unchecked.append(Unchecked(label, reason))
            continue
        sql = read_text(file, label, SCHEMA_LIMIT)
        room -= len(sql)
        if room < 0:
            raise SourceError(f"{source.label} holds more than {SCHEMA_LIMIT // MIB} MiB of SQL")
        source.ddl.append(Script(label, without_down_sections(sql)))
    if not source.ddl:
        raise SourceError(f"the folder {source.label} holds no .sql file")
    return source
