"""The package installs where people are, declares what it imports, and ships what it needs."""

import ast
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.files import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PACKAGES = [
    ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
]
REQUIREMENTS = [Requirement(text) for text in PYPROJECT["project"]["dependencies"]]


def imported_modules(path):
    """Yield the top-level name of each module that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def test_every_third_party_import_is_declared():
    declared = {canonicalize_name(requirement.name) for requirement in REQUIREMENTS}
    providers = packages_distributions()
    own_or_standard = {package.name for package in PACKAGES} | sys.stdlib_module_names
    undeclared = {
        (module, str(path.relative_to(ROOT)))
        for package in PACKAGES
        for path in package.rglob("*.py")
        for module in imported_modules(path)
        if module not in own_or_standard
        and declared.isdisjoint(map(canonicalize_name, providers.get(module, [])))
    }
    # These run in the guarded child, on the project's interpreter and with the project's Django.
    assert undeclared == {
        ("django", "smrt_diag/sources/django/renderer.py"),
        ("django", "smrt_diag/deploy/rendered/django_job.py"),
    }


@pytest.mark.parametrize(
    ("python", "system", "machine", "has_wheel"),
    [
        ("3.11", "linux", "x86_64", True),
        ("3.14", "linux", "aarch64", True),
        ("3.14", "darwin", "arm64", True),
        ("3.14", "darwin", "x86_64", False),
        ("3.15", "linux", "x86_64", False),
        ("3.15", "darwin", "arm64", False),
    ],
)
def test_the_parser_is_required_only_where_it_has_a_wheel(python, system, machine, has_wheel):
    (postgast,) = (requirement for requirement in REQUIREMENTS if requirement.name == "postgast")
    platform = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    assert postgast.marker.evaluate(platform) is has_wheel


def test_the_demo_runs_from_the_wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert (tmp_path / "site" / "smrt_diag" / "py.typed").exists()
    # -S leaves out the editable install, whose .pth file points at the checkout.
    path = f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"
    done = subprocess.run(
        [sys.executable, "-S", "-m", "smrt_diag", "demo", "app"],
        cwd=tmp_path,
        env={"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "column gift_note is missing" in done.stdout
