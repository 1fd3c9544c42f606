"""The tools about smrt-diag itself: what a call is about, the settings, and the codes."""
