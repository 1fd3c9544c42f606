"""Working out what scripts declare, by running them in a sealed DuckDB in a child process."""
