"""The doctor: it runs every check on one connection, and ranks what they find.

`check` has the types that a check is written with, and `table` finds the checks: those in
`checks/`, s-m-r-t's and the dialect's. `checkup` runs them without knowing any by name, `examine`
makes the answer, and `formats/` renders it.
"""
