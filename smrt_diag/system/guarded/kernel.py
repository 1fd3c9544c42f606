"""Having Linux refuse this process, and all that it starts, connections and writes.

This holds for C code too. It needs no privilege: seccomp refuses `connect`, and Landlock (Linux
5.13) refuses files. Where either is missing, only the barriers in Python remain.
"""

from __future__ import annotations

import errno
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_SET_SECCOMP, _SET_NO_NEW_PRIVILEGES, _FILTER_MODE = 22, 38, 2
_LOAD_CALL_NUMBER, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_CONNECT_CALLS = {"x86_64": 42, "aarch64": 203, "riscv64": 203, "ppc64le": 328, "s390x": 362}

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
_WRITE_FILE, _READ_FILE = 1 << 1, 1 << 2
_REMOVE_AND_MAKE = 0b1_1111_1111 << 4
_RIGHTS_BY_VERSION = {2: 1 << 13, 3: 1 << 14}  # to move between folders, and to truncate


def confine(scratch: str, database_file: str | None) -> None:
    """Allow no connection, no write outside `scratch`, and no read of the database's file."""
    if sys.platform != "linux":
        return
    try:
        import ctypes
    except ImportError:  # Python can be built without it
        return
    libc = ctypes.CDLL(None)

    def call(function: Any, *arguments: int | bytes) -> int:
        words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
        return int(function(*words))

    call(libc.prctl, _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    connect = _CONNECT_CALLS.get(os.uname().machine)
    if connect and sys.maxsize > 2**32:
        steps = [
            (_LOAD_CALL_NUMBER, 0, 0, 0),
            (_JUMP_IF_EQUAL, 0, 1, connect),
            (_RETURN, 0, 0, _FAIL_WITH | errno.EACCES),
            (_RETURN, 0, 0, _ALLOW),
        ]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        call(libc.prctl, _SET_SECCOMP, _FILTER_MODE, program, 0, 0)

    version = call(libc.syscall, _CREATE_RULESET, 0, 0, _ASK_VERSION)
    if version < 1:
        return
    rights = _WRITE_FILE | _READ_FILE | _REMOVE_AND_MAKE
    rights |= sum(right for since, right in _RIGHTS_BY_VERSION.items() if version >= since)
    ruleset = call(libc.syscall, _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    allowed = dict.fromkeys(_all_but(database_file), _READ_FILE)
    allowed.update({scratch: rights, os.devnull: _WRITE_FILE | _READ_FILE})
    if not (database_file or "").startswith("/dev/shm/"):
        allowed["/dev/shm"] = rights  # where the locks of `multiprocessing` live
    for path, granted in allowed.items():
        with suppress(OSError):
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            rule = struct.pack("=Qi", granted, handle)
            call(libc.syscall, _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(handle)
    call(libc.syscall, _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _all_but(file: str | None) -> list[str]:
    """Return the paths that hold everything except a file: Landlock's rules can only allow."""
    if file is None:
        return ["/"]
    paths: list[str] = []
    inner = Path(file).resolve()
    for folder in inner.parents:
        try:
            paths += [str(entry) for entry in folder.iterdir() if entry != inner]
        except OSError:  # its entries cannot be named one by one
            paths.append(str(folder))
        inner = folder
    return paths
