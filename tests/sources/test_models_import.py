"""Models named as module:attribute are imported in a bounded child process."""

import fcntl
import os
import signal
import sys
import threading
import time

import pytest

from smrt_diag.dialect import load_dialect
from smrt_diag.errors import CancelledError, SourceError
from smrt_diag.sources.sqlalchemy.source import import_models
from smrt_diag.system.cancel import Cancellation
from smrt_diag.system.guarded import launch
from tests.support.files import write_files

MODELS = """
import sqlalchemy as sa
class db:
    metadata = sa.MetaData()
sa.Table("notes", db.metadata, sa.Column("größe", sa.Integer))
"""
# The lock on `models.py` is free again only once the sleeping grandchild has gone.
STUCK = """
import fcntl, os, time
if not os.fork():
    fcntl.flock(os.open("models.py", os.O_RDONLY), fcntl.LOCK_EX)
time.sleep(60)
"""


def load(root, spec="models:db", python=None):
    return import_models(
        [spec], launch.Project(root, python, os.environ), load_dialect("sqlite")
    ).ddl


def test_a_noisy_src_layout_is_imported_and_left_clean(tmp_path):
    noise = """
import atexit, os, sys, threading, time
print("smrt-diag answer:{}"); os.write(1, b"\\xff" * 100_000); print("x", file=sys.stderr)
assert sys.stdin.read() == ""
threading.Thread(target=time.sleep, args=(60,)).start()
atexit.register(open, "ran-at-exit", "w")
"""
    files = {"src/app/__init__.py": noise, "src/app/source.py": MODELS}
    [script] = load(write_files(tmp_path, files), "app.source:db.metadata")
    assert script.label == "src/app/source.py:5 (table notes)"
    assert '"größe" INTEGER' in script.sql
    assert {path.name for path in tmp_path.rglob("*")} == {"src", "app", "__init__.py", "source.py"}
    assert "app.source" not in sys.modules


def test_sqlmodel_classes_are_models(tmp_path):
    models = """
from sqlmodel import Field, SQLModel
class Hero(SQLModel, table=True):
    id: int | None = Field(default=None, primary_key=True)
    name: str = Field(index=True)
"""
    scripts = load(write_files(tmp_path, {"models.py": models}), "models:SQLModel")
    assert [script.label.partition(" ")[2] for script in scripts] == [
        "(table hero)",
        "(index ix_hero_name)",
    ]


def test_a_listener_may_import_a_driver(tmp_path):
    listener = """
@sa.event.listens_for(db.metadata, "after_create")
def add_view(target, connection, **options):
    import sqlite3
    connection.execute(sa.text("CREATE VIEW v AS SELECT 1"))
"""
    scripts = load(write_files(tmp_path, {"models.py": MODELS + listener}))
    assert scripts[-1].sql == "CREATE VIEW v AS SELECT 1"


@pytest.mark.parametrize(
    ("folder", "python"), [(".venv", None), ("venv", None), ("env", "env"), ("e", "e/bin/python")]
)
def test_the_projects_interpreter_is_used(tmp_path, folder, python):
    wrapper = f'#!/bin/sh\nCHOSEN=yes exec "{sys.executable}" "$@"\n'
    models = "import os; raise ValueError(os.environ['CHOSEN'])"
    write_files(tmp_path, {f"{folder}/bin/python": wrapper, "models.py": models})
    (tmp_path / folder / "bin" / "python").chmod(0o755)
    with pytest.raises(SourceError, match="ValueError: yes"):
        load(tmp_path, python=python)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nimport absent", r"No module named 'absent'.*--python.*app/config.py:2: import absent"),
        ("def f(:\n", r"SyntaxError: .*\(at app/config.py:1: def f\(:\)"),
        ("import os\nos.environ['NO_SUCH']", r"KeyError: 'NO_SUCH' \(at app/config.py:2: os.env"),
        ("import sys; sys.exit(3)", r"SystemExit: 3 \(at app/config.py:1"),
        ("import os; os._exit(0)", "ended without an answer"),
        ("int('postgresql://app:hunter2@db/x')", r"ValueError: .*app/config.py:1"),
        ("", "models has no attribute db"),
    ],
)
def test_a_failing_import_shows_the_users_own_line(tmp_path, text, message):
    write_files(tmp_path, {"models.py": "import app.config", "app/config.py": text})
    with pytest.raises(SourceError, match=message) as failure:
        load(tmp_path)
    assert not any(text in str(failure.value) for text in ("\n", "hunter2", str(tmp_path)))


@pytest.mark.parametrize(
    ("spec", "python", "message"),
    [
        ("models", None, "not of the form module:attribute"),
        ("absent:Base", None, "No module named 'absent'"),
        ("models:db", "nowhere/python", "no Python interpreter at nowhere/python"),
        ("models:db", "models.py", "could not start: Permission denied"),
    ],
)
def test_a_wrong_name_gets_its_cause(tmp_path, spec, python, message):
    with pytest.raises(SourceError, match=message):
        load(write_files(tmp_path, {"models.py": MODELS}), spec, python)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
def test_memory_and_output_are_bounded(tmp_path, monkeypatch):
    write_files(tmp_path, {"models.py": MODELS, "greedy.py": "bytearray(2**33)"})
    with pytest.raises(SourceError, match=r"ran out of memory \(at greedy.py:1"):
        load(tmp_path, "greedy:db")
    monkeypatch.setattr("smrt_diag.system.child_process.OUTPUT_LIMIT", 50)
    with pytest.raises(SourceError, match="wrote more than the limit"):
        load(tmp_path)


def test_time_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "IMPORT_SECONDS", 0.3)
    with pytest.raises(SourceError, match=r"did not finish within 0.3 s"):
        load(write_files(tmp_path, {"models.py": STUCK}))


@pytest.mark.parametrize("stopped", [CancelledError, KeyboardInterrupt])
def test_stopping_the_call_leaves_no_process(tmp_path, stopped):
    write_files(tmp_path, {"models.py": STUCK})
    cancellation = Cancellation()

    def stop():
        while not is_locked(tmp_path / "models.py"):
            time.sleep(0.01)
        if stopped is CancelledError:
            cancellation.cancel()
        else:
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=stop, daemon=True).start()
    with pytest.raises(stopped):
        cancellation.run(lambda: load(tmp_path))
    for _ in range(500):
        if not is_locked(tmp_path / "models.py"):
            return
        time.sleep(0.01)
    pytest.fail("a process of the import is still running")


def is_locked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def test_several_modules_are_rendered_together(tmp_path):
    more = """from models import *
sa.Table("more", db.metadata, sa.Column("a", sa.Text), sa.Index("without_columns"))
"""
    write_files(
        tmp_path, {"models.py": MODELS, "more.py": more, "own.py": MODELS.replace("notes", "own")}
    )
    project = launch.Project(tmp_path, None, os.environ)
    specs = ["models:db", "own:db", "more", "models:db.metadata"]
    assert [
        script.label for script in import_models(specs, project, load_dialect("sqlite")).ddl
    ] == [
        "models.py:5 (table notes)",
        "more.py:2 (table more)",
        "own.py:5 (table own)",
    ]
