"""Fixture files, the project's own and other people's."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
_SHARED = ROOT.parent / "shared"


def outside_fixture(name):
    """Return a third-party file, which the repository does not hold.

    Without it the test is skipped. Under CI it fails, if the machine is meant to have such files.
    """
    chosen = os.environ.get("SMRT_DIAG_TEST_FIXTURES")
    path = Path(chosen or _SHARED / "fixtures") / name
    if path.exists():
        return path
    if os.environ.get("CI") and (chosen or _SHARED.exists()):
        pytest.fail(f"third-party fixture {path} is required under CI")
    pytest.skip(f"third-party fixture {name} is absent; set SMRT_DIAG_TEST_FIXTURES")


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def example_project(root):
    """Lay out the two-package sample app under `root`."""
    for source, place in (
        ("example-shop", ".smrt"),
        ("example-catalog", "node_modules/@example/catalog/dist"),
    ):
        (root / place).mkdir(parents=True)
        manifest = FIXTURES / "manifests" / f"{source}.manifest.json"
        shutil.copyfile(manifest, root / place / "manifest.json")
    return root


def missing_program(what):
    """Skip on a laptop that lacks a program, and fail under CI."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is required under CI")
    pytest.skip(f"NOT TESTED: {what} is not installed")
