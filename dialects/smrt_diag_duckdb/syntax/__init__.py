"""DuckDB's SQL: its tokens and names, and the parse trees that the engine gives."""
