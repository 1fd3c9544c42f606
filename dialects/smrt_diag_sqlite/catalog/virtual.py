"""Virtual tables: their arguments, and the shadow tables in which they keep their data."""

from smrt_diag.text.sql_tokens import compile_pattern, fold_ascii, unquote
from smrt_diag_sqlite.syntax.lexer import LEXER, Cursor, Entry

_FTS3 = "content|segments|segdir|docsize|stat"
_RTREE = "node|parent|rowid"
# By name, since SQLite can tell only for the modules that it has loaded.
_SHADOW_SUFFIXES = {
    "fts3": _FTS3,
    "fts4": _FTS3,
    "fts5": "content|data|idx|docsize|config",
    "rtree": _RTREE,
    "rtree_i32": _RTREE,
    "geopoly": _RTREE,
    "spellfix1": "vocab",
    "vss0": "data|index",
    "vec0": r"info|chunks|rowids|auxiliary|(?:vector_chunks|metadatachunks|metadatatext)\d+",
}
_KNOWN_MODULES = (*_SHADOW_SUFFIXES, "fts5vocab", "fts4aux")
_FULL_TEXT = ("fts3", "fts4", "fts5")
_FTS5_DEFAULTS = {
    "tokenize": "unicode61",
    "detail": "full",
    "columnsize": "1",
    "content_rowid": "rowid",
}


class Module:
    """A module with its arguments, read from text such as `fts5(title, tokenize = 'porter')`."""

    def __init__(self, text: str) -> None:
        cursor = Cursor(text)
        self.name = fold_ascii(cursor.name())
        self.columns: list[list[str]] = []  # the tokens of each argument that is no option
        self.options: dict[str, str] = {}
        for start, end in cursor.items():
            tokens = [token for _, token in cursor.pairs[start:end]]
            if tokens[1:2] == ["="]:
                value = unquote(tokens[2]) if len(tokens) == 3 else cursor.text(start + 2, end)
                key = fold_ascii(tokens[0])
                self.options[key] = f"{self.options.get(key, '')} {value}".lstrip()
            else:
                self.columns.append(tokens)

    @classmethod
    def of(cls, entry: Entry) -> "Module":
        """Return the module of a virtual table, whose body starts with USING."""
        return cls(Cursor(entry.body).text(1))

    def meaning(self) -> object:
        """Return a value that is equal for equal tables. An unknown module gets no leeway."""
        if self.name not in _KNOWN_MODULES:
            return self.name, self.columns, self.options
        columns = [[fold_ascii(unquote(token)) for token in tokens] for tokens in self.columns]
        if self.name in ("fts3", "fts4"):  # these ignore all that follows a column's name
            columns = [words[:1] if words[0] != "tokenize" else words for words in columns if words]
        options = dict(self.options)
        if self.name in _FULL_TEXT:
            options = {key: _option_words(key, value) for key, value in options.items()}
        if self.name == "fts5":
            options = _FTS5_DEFAULTS | options
        return self.name, columns, options

    def keeps_data_in(self, suffix: str) -> bool:
        """Say whether the module makes a table named `<its own>_<suffix>`."""
        if suffix == "content" and "content" in self.options:  # the user's own table
            return False
        suffixes = _SHADOW_SUFFIXES.get(self.name)
        return suffixes is not None and bool(compile_pattern(suffixes).fullmatch(suffix))


def _option_words(key: str, value: str) -> str:
    """Return a full-text option's value in one spelling."""
    if key == "prefix":
        return " ".join(sorted(value.replace(",", " ").split()))
    if key == "tokenize":  # its arguments can be characters, whose case matters
        name, *arguments = map(unquote, LEXER.tokens(value) or [""])
        words = [word if word.isalnum() else repr(word) for word in arguments]
        return " ".join([fold_ascii(name), *words])
    return fold_ascii(value)


def is_shadow(name: str, modules: dict[str, Module]) -> bool:
    """Say whether a folded name is a shadow table of one of the virtual tables in `modules`."""
    if not modules:
        return False
    for at, character in enumerate(name):  # both the table's name and the suffix may hold a "_"
        module = modules.get(name[:at]) if character == "_" else None
        if module and module.keeps_data_in(name[at + 1 :]):
            return True
    return False
