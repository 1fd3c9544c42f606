"""Headers and private copies, taken without opening the file in this process."""

import errno
import os
import resource
import tempfile
import threading
from contextlib import closing

import pytest

from smrt_diag.errors import ConnectError
from smrt_diag.system.database_files import file_error, private_copy, read_header
from tests.support.sqlite_diffs import another_process_can_write, running_app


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
        contents = {found.name: found.read_bytes() for found in copy.path.parent.iterdir()}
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


def test_a_file_that_never_stands_still(file, scratch):
    stop = threading.Event()

    def keep_writing():
        with file.open("ab", buffering=0) as output:
            while not stop.is_set():
                output.write(b"x")

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        with pytest.raises(ConnectError, match="kept changing"), private_copy(file, (), 0.3):
            pass
    finally:
        stop.set()
        writer.join()


def test_no_room_for_the_copy(file, scratch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, limits[1]))
    try:
        with pytest.raises(ConnectError, match="no disk space"), private_copy(file, (), 10):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
