"""When the free space in a database file is worth a finding, on any engine."""

from smrt_diag.system.textfiles import MIB

LEAST_FREE_BYTES = 16 * MIB


def is_mostly_free(free_bytes: int, total_bytes: int) -> bool:
    return free_bytes >= LEAST_FREE_BYTES and 2 * free_bytes > total_bytes
