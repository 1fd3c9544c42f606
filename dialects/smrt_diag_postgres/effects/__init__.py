"""What a change does to a live table: whether it is refused, rewrites it or loses a value."""
