"""Deciding whether two differing texts mean the same, by reducing DuckDB's parse trees."""
