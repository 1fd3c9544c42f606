"""Waiting for what another process or thread is about to do."""

import time


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited state was never reached"
        time.sleep(0.02)
    return result
