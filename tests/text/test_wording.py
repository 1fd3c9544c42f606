import pytest

from smrt_diag.text.wording import count, counted, listed, with_rest


@pytest.mark.parametrize(
    ("number", "noun", "expected"),
    [
        (0, "table", "0 tables"),
        (1, "table", "1 table"),
        (2000, "table", "2,000 tables"),
        (1, "policy", "1 policy"),
        (2, "policy", "2 policies"),
        (2, "foreign key", "2 foreign keys"),
        (2, "index", "2 indexes"),
        (2, "class", "2 classes"),
        (2, "dispatch", "2 dispatches"),
    ],
)
def test_a_noun_agrees_with_its_number(number, noun, expected):
    assert count(number, noun) == expected


@pytest.mark.parametrize(
    ("number", "expected"), [(0, "0 jobs are"), (1, "1 job is"), (2, "2 jobs are")]
)
def test_a_verb_agrees_with_its_number(number, expected):
    assert counted(number, "job", "is", "are") == expected


@pytest.mark.parametrize(
    ("total", "rest"), [(1, []), (2, []), (3, ["and 1 more"]), (1502, ["and 1,500 more"])]
)
def test_examples_are_followed_by_the_number_left_out(total, rest):
    assert with_rest(("a", "b"), total) == ["a", "b", *rest]


@pytest.mark.parametrize(
    ("names", "most", "expected"),
    [
        ([], 2, ""),
        (["a"], 2, "a"),
        (["a", "b"], 2, "a, b"),
        (["a", "b", "c", "d", "e"], 2, "a, b and 3 more"),
        (["a"] * 21, None, "a, " * 20 + "a"),
    ],
)
def test_a_list_is_cut_after_the_most_names(names, most, expected):
    assert listed(names, most) == expected


def test_a_list_shows_twenty_names_by_default():
    assert listed(["a"] * 21) == "a, " * 19 + "a and 1 more"
