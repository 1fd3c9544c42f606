"""A workspace's glob pattern, matched one folder at a time.

Matching by steps lets a walk stay out of the folders below which nothing can match.
"""

from fnmatch import fnmatchcase

Positions = set[int]
"""The segments of a pattern that the next folder may match. There are several after a `**`."""


class Glob:
    """A pattern such as `packages/*` or `apps/**`. As in a shell, wildcards skip hidden folders."""

    def __init__(self, pattern: str) -> None:
        self._segments = [part for part in pattern.split("/") if part not in ("", ".")]
        self._end = len(self._segments)
        self.is_recursive = "**" in self._segments
        self.start = self._with_globstars_skipped({0})

    def step(self, positions: Positions, name: str) -> Positions:
        """Return the positions after entering a folder of this name: none if it cannot match."""
        following = set()
        for position in positions - {self._end}:
            segment = self._segments[position]
            if name.startswith(".") and not segment.startswith("."):
                continue
            if segment == "**":
                following.add(position)
            elif fnmatchcase(name, segment):
                following.add(position + 1)
        return self._with_globstars_skipped(following)

    def is_match(self, positions: Positions) -> bool:
        """Say whether the folders entered so far match the whole pattern."""
        return self._end in positions

    def can_match_deeper(self, positions: Positions) -> bool:
        return any(position != self._end for position in positions)

    def matches(self, parts: tuple[str, ...]) -> bool:
        """Say whether a path, given as its folders' names, matches the pattern."""
        positions = self.start
        for name in parts:
            positions = self.step(positions, name)
        return self.is_match(positions)

    def _with_globstars_skipped(self, positions: Positions) -> Positions:
        """Add the position after each `**` that has been reached, since it may match no folder."""
        for position, segment in enumerate(self._segments):
            if segment == "**" and position in positions:
                positions.add(position + 1)
        return positions
