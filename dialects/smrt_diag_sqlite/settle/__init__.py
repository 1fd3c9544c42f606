"""Deciding whether two differing texts mean the same, by their trees or compiled programs."""
