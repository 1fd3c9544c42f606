"""Diesel: a folder for each migration, whose `metadata.toml` can turn the transaction off."""

import re

from smrt_diag.migrations.folder import Migration
from smrt_diag.migrations.scripts import Scripts


def arrange(scripts: Scripts) -> list[Migration]:
    migrations = []
    for migration in scripts.by_layout():
        metadata = migration.file.with_name("metadata.toml")
        text = scripts.text(metadata) if metadata in scripts.files else ""
        opts_out = re.search(r"(?m)^\s*run_in_transaction\s*=\s*false", text)
        migrations.append(migration._replace(transaction="none") if opts_out else migration)
    return migrations
