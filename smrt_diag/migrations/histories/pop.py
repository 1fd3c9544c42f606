"""pop, whose file names say whether they run in a transaction."""

from smrt_diag.migrations.folder import Migration
from smrt_diag.migrations.scripts import Scripts


def arrange(scripts: Scripts) -> list[Migration]:
    return [
        migration._replace(transaction="none") if ".autocommit" in migration.name else migration
        for migration in scripts.by_layout()
    ]
