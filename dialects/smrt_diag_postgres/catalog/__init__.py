"""A live database's schema, read from pg_catalog with no grant and no lasting lock.

Start at `schema.read_schema`. `model`, `traits`, `sequences` and `assembly` also serve `boot`, so
that scripts and the catalog give equal models.
"""
