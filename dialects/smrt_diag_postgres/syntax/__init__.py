"""PostgreSQL's SQL as text and as parse trees. Nothing here talks to a server."""
