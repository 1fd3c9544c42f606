"""Headers and private copies, taken without opening the file in this process."""

import errno
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing

import pytest

from smrt_diag.errors import ConnectError
from smrt_diag.system import file_process
from smrt_diag.system.copy_folders import remove_abandoned_copies
from smrt_diag.system.database_files import file_error, private_copy, read_header
from smrt_diag_sqlite.session.condition import SHARED_BYTES
from tests.support.sqlite_diffs import another_process_can_write, running_app
from tests.support.waiting import wait_until


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "app.db").write_bytes(bytes(range(256)) * 4096)
    return path


def test_the_header(file):
    assert read_header(file) == bytes(range(100))


def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ConnectError, match="is a pipe"):
        read_header(tmp_path / "pipe")


def test_a_file_without_permission(file):
    file.chmod(0)
    message = "no permission to read the database file app.db"
    assert str(file_error(file, errno.EACCES)) == message
    if not os.access(file, os.R_OK):  # root can read it all the same
        with pytest.raises(ConnectError, match=message):
            read_header(file)


def test_a_copy_is_private_and_has_the_sidecars_that_exist(file, scratch):
    file.with_name("app.db.wal").write_bytes(b"log")
    with private_copy(file, (".wal", ".absent"), 10) as copy:
        contents = {found.name: found.read_bytes() for found in copy.path.parent.glob("app*")}
        assert contents == {"app.db": file.read_bytes(), "app.db.wal": b"log"}
        assert copy.path.parent.stat().st_mode & 0o077 == 0
        assert not copy.held


def test_a_copy_knows_of_a_writer(make_database, scratch):
    database = make_database("sqlite", "CREATE TABLE t (a)")
    with running_app(database, "BEGIN IMMEDIATE"), private_copy(database.path, (), 10) as copy:
        assert copy.held


def test_this_process_keeps_its_lock(make_database, scratch):
    database = make_database("sqlite", "CREATE TABLE t (a)")
    with closing(database.connect()) as host:
        host.execute("BEGIN IMMEDIATE")
        read_header(database.path)
        with private_copy(database.path, (), 10):
            assert not another_process_can_write(database)


def test_a_file_over_the_limit(file, scratch):
    with pytest.raises(ConnectError, match="larger than"), private_copy(file, (), 10, limit=1000):
        pass


def test_a_file_that_changes_during_the_copy(file, tmp_path, monkeypatch):
    copy_file = shutil.copyfile

    def copy_then_write(source, target):
        copy_file(source, target)
        with changed.open("r+b") as output:
            output.write(os.urandom(32))

    monkeypatch.setattr(shutil, "copyfile", copy_then_write)
    (log := file.with_name("app.db-wal")).touch()
    for changed in (file, log):
        (folder := tmp_path / f"copy of {changed.name}").mkdir()
        stood_still, _ = next(file_process.copy(str(file), str(folder), "0", "", "-wal"))
        assert not stood_still


def test_a_file_that_stays_half_written(make_database, scratch):
    database = make_database("sqlite", "CREATE TABLE t (a)")
    copying = private_copy(database.path, (), 0.05, writing_byte=SHARED_BYTES)
    with running_app(database, "BEGIN EXCLUSIVE"), pytest.raises(ConnectError, match="kept chang"):
        copying.__enter__()


def test_no_room_for_the_copy(file, scratch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, limits[1]))
    try:
        with pytest.raises(ConnectError, match="no disk space"), private_copy(file, (), 10):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def killed_while_holding(block, file, scratch):
    """Start a process that enters a `with` block, and end it there."""
    script = (
        "import pathlib, sys\n"
        "from smrt_diag.system.database_files import copy_folder, private_copy\n"
        f"with {block}:\n"
        "    print(flush=True); input()"
    )
    command, pipe = [sys.executable, "-c", script, file], subprocess.PIPE
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe) as process:
        assert process.stdout.readline()
        assert list(scratch.iterdir())
        process.kill()
        process.wait()


def test_a_copy_does_not_outlive_a_killed_run(file, scratch):
    killed_while_holding("private_copy(pathlib.Path(sys.argv[1]), (), 10)", file, scratch)
    wait_until(lambda: not list(scratch.iterdir()))


def test_the_next_run_removes_only_what_a_dead_one_left(file, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    killed_while_holding("copy_folder()", file, scratch)
    [abandoned] = scratch.iterdir()
    (lookalike := scratch / "smrt-diag-copy-mine").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / next(abandoned.iterdir()).name).touch()
    (link := scratch / "smrt-diag-copy-link").symlink_to(elsewhere)
    with private_copy(file, (), 10) as live:
        remove_abandoned_copies(str(scratch))
        assert set(scratch.iterdir()) == {live.path.parent, lookalike, link}
        assert live.path.exists()
    assert list(elsewhere.iterdir())
