"""Writing the SQL that adds what a database lacks, with the locks that it takes.

Start at `speller.PostgresSpeller`.
"""
