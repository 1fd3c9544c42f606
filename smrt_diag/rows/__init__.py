"""Bounded selects over a table that may be old, partly granted, or shared by tenants.

A `TableSpec` names the only columns that a statement may use. `RowReader` finds the table, and
`LiveTable` builds the selects. `counts` and `listing` put troubled rows first, and `answers` says
why a table could not be read. SQLAlchemy is imported only once a table's rows are read.
"""
