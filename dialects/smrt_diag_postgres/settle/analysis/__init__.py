"""Reading SQL as the server does before it stores it: names resolved, implicit casts written out.

Declared text and the catalog's reprint of it then come out as the same `Term`. Only the
catalog is consulted, so this needs no grants and runs nothing.

Start at `expressions.outermost_scope`, and give its scope a parse tree. The files, bottom up:

- `terms`: the typed tree that is the result.
- `types`, `polymorphism`, `overloads`: the live types, casts, functions and operators, and the
  server's rules for choosing among them.
- `scope`: what a name can refer to at one query level.
- `casts` (with `values`), `calls`, `operators`, `references`, `documents`: one family of
  expressions each. `expressions` has the rest, and the table that picks a reader for a node.
- `sources` (FROM), `queries` (SELECT), `statements` (INSERT, UPDATE, DELETE).

Expressions and queries hold each other, so a reader descends by way of its scope's `term` and
`query`, and not by an import. Comments name the server's function where we follow one.
"""
