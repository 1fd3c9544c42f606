import base64
import json

import pytest

from smrt_diag.errors import ArgumentError
from smrt_diag.tools.paging import Pager, Position, page_after_name

LISTS = {"short": list("ab"), "long": list(range(7))}


def cursor_of(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode()


@pytest.mark.parametrize("limit", [1, 2, 3, 7, 8, None])
@pytest.mark.parametrize("shorten", [list, lambda entries: list(entries[:2])])
def test_pages_hold_each_entry_once(limit, shorten):
    seen, cursor = {name: [] for name in LISTS}, None
    while True:
        pager = Pager(limit, cursor, LISTS)
        for name, entries in LISTS.items():
            seen[name] += pager.items(name, entries, shorten)
        if not (cursor := pager.next_cursor):
            break
    assert seen == LISTS


def test_the_footer_names_the_lists_that_go_on():
    pager = Pager(2, None, LISTS)
    for name, entries in LISTS.items():
        pager.items(name, entries)
    assert pager.footer() == {
        "truncated": True,
        "truncatedLists": ["long"],
        "nextCursor": pager.next_cursor,
    }


def test_a_position_comes_back_exactly():
    position = Position(2, -1798898308.123456, 5)
    first = Pager(3, None, ["rows"])
    first.read("rows", lambda start, limit: ([], position))
    second = Pager(3, first.next_cursor, ["rows"])
    assert second.read("rows", lambda start, limit: ([start, limit], None)) == [position, 3]


@pytest.mark.parametrize(
    "cursor",
    [
        "nonsense",
        "é",
        cursor_of(5),
        cursor_of(["", {}]),
        cursor_of(["", ["long"]]),
        cursor_of(["", {"other": [0, None, 1]}]),
        cursor_of(["", {"long": [0, None, -1]}]),
        cursor_of(["", {"long": [0, None, 2**31]}]),
        cursor_of(["", {"long": [0, None, 1.5]}]),
        cursor_of(["", {"long": [0, "1", 1]}]),
        cursor_of(["", {"long": [0, float("nan"), 1]}]),
        cursor_of(["", {"long": [0, 1e18, 1]}]),
        cursor_of(["", {"long": [0, None, 1, 1]}]),
        pytest.param(base64.urlsafe_b64encode(b"[" * 100_000).decode(), id="deep"),
    ],
)
def test_a_cursor_that_no_page_gave_is_refused(cursor):
    with pytest.raises(ArgumentError, match="not a nextCursor"):
        Pager(1, cursor, LISTS)


def test_a_cursor_of_changed_lists_is_refused():
    pager = Pager(1, None, LISTS, fingerprint="before")
    pager.items("long", LISTS["long"])
    with pytest.raises(ArgumentError, match="has changed"):
        Pager(1, pager.next_cursor, LISTS, fingerprint="after")


@pytest.mark.parametrize(
    ("cursor", "page"),
    [
        (None, (["a", "B"], 1, "B")),
        ("a", (["B", "d"], 0, None)),
        ("c", (["d"], 0, None)),
        ("d", ([], 0, None)),
    ],
)
def test_a_page_of_names_starts_strictly_after_the_cursor(cursor, page):
    assert page_after_name(["d", "B", "a"], cursor, 2, str.lower) == page
