"""The cases are model-written, from the rules of s-m-r-t's schedule runner."""

import pytest

from smrt_diag.smrt.system_tables.cron import cron_fault


@pytest.mark.parametrize(
    "cron",
    ["0 0 31 2 1", "5/15 * * * *", "0 0 * * 7", "0,30-40/5 */2 1-5,10 * *", "0 0 30,31 2,4 *"],
)
def test_what_the_runner_takes(cron):
    assert cron_fault(cron) is None


@pytest.mark.parametrize(
    ("cron", "fault"),
    [
        ("0 9 * * MON-FRI", "day of the week"),
        ("0 0 1 JAN *", "bad month"),
        ("0 0 L * *", "day of the month"),
        ("0 0 * * 5#2", "day of the week"),
        ("60 * * * *", "minute"),
        ("*/0 * * * *", "minute"),
        ("*,5 * * * *", "minute"),
        ("1/2/3 * * * *", "minute"),
        ("0 1, * * *", "hour"),
        ("0 0 31 2,4 *", "such a day"),
    ],
)
def test_what_it_refuses(cron, fault):
    assert fault in cron_fault(cron)
