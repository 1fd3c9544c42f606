"""Estimating the rows and bytes of tables from the first pages of their b-trees."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from smrt_diag.dialect import Session, Size
from smrt_diag.errors import ReadError
from smrt_diag.model import Name
from smrt_diag.text.sql_tokens import fold_ascii

_SAMPLE_PAGES = 1_000  # of one b-tree; few enough to read within the promised length of a lock
_TREES = "SELECT tbl_name, name, type FROM main.sqlite_master WHERE rootpage > 0"
# The pages come depth first, so a sample has a page of every level.
_PAGES = "SELECT path, pagetype, ncell, pgsize FROM dbstat WHERE name = ? LIMIT ?"


def read_sizes(session: Session, names: Sequence[Name]) -> dict[Name, Size]:
    """Return the sizes of tables, or none if this SQLite was built without `dbstat`."""
    wanted = {name.name: name for name in names}
    rows: dict[Name, int] = {}
    size: defaultdict[Name, int] = defaultdict(int)
    with suppress(ReadError):
        for table, tree, kind in session.fetch(_TREES):
            if name := wanted.get(fold_ascii(table)):
                entries, tree_size = _measure(session.fetch(_PAGES, (tree, _SAMPLE_PAGES)))
                size[name] += tree_size
                if kind == "table":
                    rows[name] = entries
        return {name: Size(rows.get(name), size[name]) for name in size}
    return {}


def _measure(pages: list[tuple[Any, ...]]) -> tuple[int, int]:
    """Return a b-tree's entries and bytes from its first pages, exactly if those are all."""
    cells_by_depth = defaultdict(list)
    for path, kind, cells, _ in pages:
        if kind != "overflow":
            cells_by_depth[path.count("/")].append(cells)
    if not cells_by_depth:
        return 0, 0
    *inner_levels, leaves = (cells_by_depth[depth] for depth in sorted(cells_by_depth))
    all_leaves = 1.0
    for cells in inner_levels:
        all_leaves *= fmean(cells) + 1  # a page has one more child than it has cells
    scale = all_leaves / len(leaves)
    return round(sum(leaves) * scale), round(sum(size for *_, size in pages) * scale)
