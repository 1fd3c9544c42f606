"""The built wheel holds all that the product needs."""

import subprocess
import sys
import sysconfig
import zipfile

from tests.support.files import ROOT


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
