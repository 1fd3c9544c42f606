import json

import pytest

from smrt_diag.errors import DiagError
from smrt_diag.tools.budget import MAX_ANSWER_CHARS, cap_lists, compact_json, fit, within_budget

ROWS = [f"{number:04}" + "x" * 996 for number in range(200)]


def envelope(**data):
    return {"ok": True, "coverage": None, "diagnostics": [], "data": data}


def messages(answer):
    assert len(compact_json(answer)) <= MAX_ANSWER_CHARS
    return {diagnostic["code"]: diagnostic["message"] for diagnostic in answer["diagnostics"]}


@pytest.mark.parametrize(("max_chars", "kept"), [(0, 1), (11, 1), (12, 2), (1000, 3)])
def test_an_item_costs_its_json_and_two_and_the_first_is_always_kept(max_chars, kept):
    assert fit(["ab", "cd", "ef"], max_chars) == ["ab", "cd", "ef"][:kept]


def test_capped_lists_are_counted_by_path():
    data = {"few": [1, 2], "packages": [{"files": ROWS}]}
    capped = cap_lists(data, 12_000)
    assert len(json.dumps(capped, indent=2)) <= 12_000
    assert capped == {
        "few": [1, 2],
        "packages": [{"files": ROWS[:10]}],
        "truncated": {"packages[].files": 190},
    }


def test_a_paged_answer_is_asked_for_again_and_loses_nothing():
    def page(limit):
        return envelope(rows=ROWS[:limit], limit=limit)

    answer = within_budget(page(200), 200, page)
    assert list(messages(answer)) == ["page_shortened"]
    assert 30 < len(answer["data"]["rows"]) == answer["data"]["limit"]


def test_a_list_without_pages_is_cut_and_the_loss_is_named():
    answer = within_budget(envelope(rows=list(ROWS)), None, pytest.fail)
    kept = len(answer["data"]["rows"])
    assert answer["data"]["rows"] == ROWS[:kept]
    assert messages(answer) == {"answer_cut": f"left out: {200 - kept} of data.rows"}


def test_a_long_text_is_left_out_whole():
    answer = within_budget(envelope(name="t", sql="x" * 60_000), None, pytest.fail)
    assert answer["data"] == {"name": "t", "sql": "(left out: too long)"}
    assert messages(answer) == {"answer_cut": "left out: data.sql"}


def test_an_answer_with_nothing_to_leave_out_is_refused():
    wide = envelope(**{f"key{number}": number for number in range(10_000)})
    with pytest.raises(DiagError, match="over 40000 characters"):
        within_budget(wide, None, pytest.fail)
