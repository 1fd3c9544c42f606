import threading

import pytest

from smrt_diag.errors import CancelledError
from smrt_diag.system.background import in_background
from smrt_diag.system.cancel import Cancellation, interruptible
from smrt_diag.system.time_limit import run_within

PATIENCE = 30  # seconds; only a failing test waits that long


def run_in_background(work):
    with in_background(work) as result:
        return result()


def run_with_limit(work):
    return run_within(PATIENCE, work, interrupt=lambda: None)


@pytest.mark.parametrize("run", [run_in_background, run_with_limit])
def test_the_outcome_of_the_work_reaches_the_caller(run):
    assert run(threading.get_ident) != threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        run(lambda: 1 / 0)


def test_leaving_the_block_stops_the_work_and_waits_for_it():
    started, stopped = threading.Event(), threading.Event()
    endings = []

    def work():
        with interruptible(stopped.set):
            started.set()
            endings.append(stopped.wait(PATIENCE))

    with in_background(work):
        started.wait(PATIENCE)
    assert endings == [True]


def test_an_interrupt_is_repeated_until_the_work_ends():
    interrupts = threading.Semaphore(0)

    def work():
        return [interrupts.acquire(timeout=PATIENCE) for _ in range(3)]

    assert run_within(0, work, interrupts.release) == [True, True, True]


def test_cancelling_interrupts_work_that_has_time_left():
    cancellation, interrupted = Cancellation(), threading.Event()

    def work():
        cancellation.cancel()
        interrupted.wait(PATIENCE)

    with pytest.raises(CancelledError):
        cancellation.run(lambda: run_within(2 * PATIENCE, work, interrupted.set))
    assert interrupted.is_set()
