"""Reading DuckDB's catalog into the schema model, for the live and the declared side alike."""
