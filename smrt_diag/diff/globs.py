"""What the globs of `--include` and `--exclude` name. They ignore case."""

import re
from collections.abc import Collection, Sequence
from fnmatch import translate
from pathlib import PurePosixPath

from smrt_diag.model import Name, Schema


class Globs:
    """A list of globs, which remembers those that have matched nothing so far."""

    def __init__(self, texts: Sequence[str], live: Schema, schemas: Collection[str]) -> None:
        self.unmatched = list(dict.fromkeys(texts))
        self._display = live.display
        self._whole = {text: _compile(text) for text in texts}
        # The patterns for a table and for its part. "shop.*" means a schema, if there is one.
        self._dotted = {}
        for text in texts:
            table, _, part = text.rpartition(".")
            if table and table.lower() not in schemas:
                self._dotted[text] = _compile(table), _compile(part)

    def __bool__(self) -> bool:
        return bool(self._whole)

    def names(self, name: Name) -> bool:
        """Say whether a glob names a table, or an object that is no part of one."""
        spellings = self._spellings(name)
        return self._found(
            [text for text, whole in self._whole.items() if any(map(whole.match, spellings))]
        )

    def names_part(self, table: Name, part: str, *, needs_table: bool = False) -> bool:
        """Say whether a glob names a part of a table, as `table.part` or by its own name.

        A column `needs_table`, or a glob that is meant for tables would hide columns too.
        """
        spellings = self._spellings(table)
        matching = [
            text
            for text, (of_table, of_part) in self._dotted.items()
            if of_part.match(part) and any(map(of_table.match, spellings))
        ]
        if not needs_table:
            spellings = (part, f"{table.schema}.{part}")
            matching += [t for t, whole in self._whole.items() if any(map(whole.match, spellings))]
        return self._found(matching)

    def names_file(self, label: str) -> bool:
        """Say whether a glob names a file. It must spell out the suffix, which `*_old` does not."""
        path = PurePosixPath(label.lower())
        return self._found(
            [
                text
                for text, whole in self._whole.items()
                if path.suffix and text.lower().endswith(path.suffix)
                if whole.match(label) or whole.match(path.name)
            ]
        )

    def _spellings(self, name: Name) -> tuple[str, str]:
        # A schema has no schema of its own, and "shop.*" means it along with its contents.
        return self._display(name), ".".join(name) if name.schema else f"{name.name}."

    def _found(self, matching: list[str]) -> bool:
        if matching and self.unmatched:
            self.unmatched = [text for text in self.unmatched if text not in matching]
        return bool(matching)


def _compile(glob: str) -> re.Pattern[str]:
    return re.compile(translate(glob), re.IGNORECASE)
