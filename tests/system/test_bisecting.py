from itertools import combinations

import pytest

from smrt_diag.system.bisecting import failing_items


def bisect(items, bad):
    """Return what is yielded, and the batches that succeeded."""
    succeeded = []

    def attempt(batch):
        for item in batch:
            if item in bad:
                raise ValueError(item)
        succeeded.append(batch)

    return list(failing_items(items, attempt, ValueError)), succeeded


@pytest.mark.parametrize("size", range(7))
def test_each_item_fails_with_its_own_error_or_succeeds_once(size):
    items = list(range(size))
    for number_bad in range(size + 1):
        for bad in combinations(items, number_bad):
            failures, succeeded = bisect(items, bad)
            assert [(item, error.args[0]) for item, error in failures] == [(b, b) for b in bad]
            passed = [item for batch in succeeded for item in batch]
            assert passed == [item for item in items if item not in bad]


def test_good_items_stay_in_large_batches():
    items = list(range(1024))
    assert bisect(items, bad=[]) == ([], [items])
    _, succeeded = bisect(items, bad=[700])
    assert len(succeeded) == 10


def test_items_that_fail_only_together_are_not_blamed():
    def attempt(batch):
        if len(batch) > 1:
            raise ValueError("too many")

    assert list(failing_items("abcde", attempt, ValueError)) == []


def test_an_empty_batch_that_fails_is_not_split():
    assert list(failing_items([], max, ValueError)) == []


def test_another_error_is_not_caught():
    with pytest.raises(TypeError):
        list(failing_items(["a", "b"], sum, ValueError))


def test_a_batch_is_not_split_after_an_error_to_stop_at():
    attempts = []

    def attempt(batch):
        attempts.append(batch)
        if "a" in batch:
            raise ValueError("timeout" if batch == "ab" else "bad")

    failing = failing_items("abcd", attempt, ValueError, stop_at=lambda e: str(e) == "timeout")
    assert [item for item, _ in failing] == ["a", "b"]
    assert attempts == ["abcd", "ab", "cd"]
