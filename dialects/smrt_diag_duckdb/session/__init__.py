"""Reading a DuckDB file, or the app's own connection, without getting in the app's way."""
