"""A manifest made from a package's TypeScript, for an app that was never built or is out of date.

It imitates s-m-r-t's scanner and build, and runs nothing. Where a table depends on something that
only running the code would tell, the class is reported as unchecked. `scanner` is the entry point,
and its steps are:

    files        Finds and reads the source files. It alone does not load the parser
    modules      Parses a file, and finds the declaration that a name in it refers to
    entries      Reads one `@smrt` class, with `decorators` for its options, `members` for its
                 fields and methods, and `annotations` for the type of a field
    build        Adds what the build would: inherited members, tenancy and `schema` blocks
"""
