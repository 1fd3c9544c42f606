"""What statements will do to a DuckDB database that has rows: see `smrt_diag.effects`."""
