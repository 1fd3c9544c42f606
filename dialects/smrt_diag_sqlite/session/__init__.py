"""Reading a SQLite file without changing it, its sidecars or the app's work."""
