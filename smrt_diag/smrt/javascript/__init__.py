"""Reading JavaScript and TypeScript without running it.

s-m-r-t's config files and decorator options are code. This package works out as much of their
values as the text alone says, and raises `UnknownValueError` for the rest. It never guesses.

    syntax       Parses with tree-sitter, and reads its nodes
    values       JavaScript's values, and the error
    evaluator    `Script`, the entry point: one file, its exports, and the limits on work
    expressions  Evaluates an expression in a scope, with `operators`, `objects` and `functions`
    modules      What a statement imports or exports
    outside      Globals and imports, of which a few are imitated: `process.env`, `path.join`
    mutations    Finds later assignments, which make a declared value unknown
"""
