"""Installing the peers under .bench/. One whose installer is absent is left out, and named."""

import shutil
import subprocess
import sys
from pathlib import Path

HOME = Path(__file__).parents[1] / ".bench"
_MIGRA = HOME / "migra" / "bin"
_SQUAWK = HOME / "squawk" / "bin"

# Name: the program, and the commands that install it.
_RECIPES = {
    "Atlas": (
        HOME / "atlas" / "bin" / "atlas",
        [["micromamba", "create", "-qy", "-p", HOME / "atlas", "-c", "conda-forge", "atlasgo"]],
    ),
    "migra": (
        _MIGRA / "migra",
        [
            [sys.executable, "-m", "venv", _MIGRA.parent],
            [_MIGRA / "pip", "install", "-q", "migra", "psycopg2-binary", "setuptools<80"],
        ],
    ),
    "squawk": (
        _SQUAWK / "squawk",
        [
            [sys.executable, "-m", "venv", _SQUAWK.parent],
            [_SQUAWK / "pip", "install", "-q", "squawk-cli==2.70.0"],
        ],
    ),
    "pg-delta": (
        HOME / "node_modules" / ".bin" / "pgdelta",
        [["npm", "install", "--silent", "--prefix", HOME, "@supabase/pg-delta@1.0.0-alpha.34"]],
    ),
}


def install(names=("Atlas", "migra", "pg-delta")):
    """Return each available peer's program by name."""
    HOME.mkdir(exist_ok=True)
    programs = {name: shutil.which(name) for name in ("sqldiff", "pg_dump")}
    programs["Alembic"] = Path(sys.executable).with_name("alembic")
    for name in names:
        program, steps = _RECIPES[name]
        if not program.exists() and shutil.which(steps[0][0]):
            for step in steps:
                subprocess.run(step, check=True, stdout=sys.stderr)
        programs[name] = program if program.exists() else shutil.which(program.name)
    for name in [name for name, program in programs.items() if not program]:
        print(f"{name} is not installed, and is left out", file=sys.stderr)
        del programs[name]
    return programs


def postgres_mcp():
    """Return a Python that has postgres-mcp, which needs 3.12 or later."""
    python = HOME / "postgres-mcp" / "bin" / "python"
    if not python.exists():
        if not shutil.which("micromamba"):
            print("postgres-mcp is not installed, and is left out", file=sys.stderr)
            return None
        create = ["micromamba", "create", "-qy", "-p", python.parents[1], "-c", "conda-forge"]
        pip = [python, "-m", "pip", "install", "-q"]
        # It pins one release of pglast, which not every index has; any of version 7 serves.
        needs = [
            "mcp[cli]<2",
            "psycopg[binary,pool]",
            "pglast<8",
            "humanize",
            "attrs",
            "instructor",
        ]
        for step in (
            [*create, "python=3.12", "pip"],
            [*pip, *needs],
            [*pip, "--no-deps", "postgres-mcp==0.3.0"],
        ):
            subprocess.run(step, check=True, stdout=sys.stderr)
    return python
