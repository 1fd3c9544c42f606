"""SQLite's SQL: its tokens, the clauses of a table, and expressions as trees."""
