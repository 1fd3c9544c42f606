"""Running DO blocks and routines against the declared schema. Nothing is sent to a server.

Start at `interpreter.Interpreter`. The files, bottom up:

- `steps`, `plpgsql`: what a body consists of, and its parser.
- `values`, `functions`: values, of which some are unknown, and the built-in functions over them.
- `outside`, `catalog_tables`, `catalog`: the declared schema as rows of the system catalogs.
- `snapshots`, `paths`: taking every way out of an unknown condition, and comparing the outcomes.
- `scope`, `expressions`, `queries`: working out SQL.
- `routines`, `conditions`, `control`: calls, exception handlers, and the steps of a body.
"""
