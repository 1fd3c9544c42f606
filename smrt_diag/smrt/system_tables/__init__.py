"""Reading the `_smrt_*` tables: jobs, schedules, dispatches, migrations and the change feed.

`tables` lists the columns that may be named, and `tools` has the tools. Each other module surveys
one table, for its tool and for the doctor's checks.
"""
