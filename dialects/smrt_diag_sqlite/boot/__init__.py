"""Working out what scripts declare, with SQLite as the judge in a child process."""
