"""s-m-r-t manifests, turned into the tables that an app expects.

An s-m-r-t build writes a JSON manifest of a package's model classes. At start-up the app "boots":
it registers the classes of its own manifest and of its packages, and merges them into tables.
This package does the same without running any of the app.

    boot          The entry point, which runs the next three steps and returns a `Registry`
    1. Read       `packages` finds what is installed, `loader` picks each package's manifest,
                  `reading` reads one file, and `shapes` checks its entries
    2. Register   `classes` links each class to its parents and to its table
    3. Merge      `merge` makes the tables, with the rules in `fields`, `references`, `indexes`
                  and `naming`

The data types are in `records`. What is done with a registry:

    As SQL        `ddl` and `literals`
    In a diff     `source` and `tolerances`
    As answers    `tools`, with `snapshot`, `summary` and `check`
    Against code  `staleness` and `class_changes`

A project that was never built gets its manifest from `smrt.scan`.
"""
