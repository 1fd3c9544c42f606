"""What a piece of SQL may use when it runs, also through routines, views and types."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from smrt_diag.diff.repair.needs import Needs
from smrt_diag.model import Name, SchemaObject
from smrt_diag.speller import Speller


class Reach(NamedTuple):
    """All that may be used. It errs towards too much: a body's every word may be a name."""

    names: list[Name]  # of tables and objects, folded
    sql: str  # the text itself, and that of all the objects
    words: set[str]  # of `sql`, folded


class Tracer:
    """Follows names through both schemas, since either side's version may be the one that runs."""

    def __init__(self, speller: Speller, needs: Needs) -> None:
        self._speller, self._needs = speller, needs
        self._objects: defaultdict[Name, list[SchemaObject]] = defaultdict(list)
        self._by_bare_name: defaultdict[str, dict[Name, None]] = defaultdict(dict)
        self._traced: dict[int, Reach] = {}
        for schema in (speller.declared, speller.live):
            for key, found in schema.objects.items():
                if not found.table and key.name.schema:
                    self._objects[key.name].append(found)
            for name in (*schema.tables, *self._objects):
                self._by_bare_name[name.name][name] = None

    def objects_named(self, name: Name) -> list[SchemaObject]:
        return self._objects.get(name, [])

    def of_object(self, subject: SchemaObject) -> Reach:
        if id(subject) not in self._traced:
            self._traced[id(subject)] = self._trace(list(self._texts(subject)))
        return self._traced[id(subject)]

    def of_sql(self, sql: str) -> Reach:
        """Trace SQL whose names the engine looks up at once, such as a default or a CHECK."""
        return self._trace([(sql, False)])

    def _trace(self, texts: list[tuple[str, bool]]) -> Reach:
        names: dict[Name, None] = {}
        for text, is_opaque in texts:  # which grows as objects are found
            for name in self._names_in(text, is_opaque):
                if name not in names:
                    names[name] = None
                    for found in self._objects.get(name, ()):
                        texts += self._texts(found)
        sql = " ; ".join(text for text, _ in texts)
        return Reach(list(names), sql, self._needs.words(sql))

    def _texts(self, subject: SchemaObject) -> Iterator[tuple[str, bool]]:
        """Yield each trait's text, and whether the engine stores it without reading it."""
        for trait, text in subject.traits.items():
            yield text, trait.opaque
            if trait.opaque:  # it is as it was typed, and an unquoted name may be in any case
                yield text.lower(), True

    def _names_in(self, sql: str, is_opaque: bool) -> Iterator[Name]:
        if self._speller.knows_mentions and not is_opaque:
            yield from (mention.name for mention in self._speller.mentions(sql))
            return
        previous = ""
        for is_qualified, word in self._needs.tokens(sql):
            # A bare name is looked up when the code runs, on a search path that we do not know.
            for name in self._by_bare_name.get(word, ()):
                if not is_qualified or name.schema == previous:
                    yield name
            previous = word
