"""One file for each migration tool whose row in `migrations.table` names code."""
