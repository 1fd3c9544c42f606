"""Each command beside the same one from another checkout, to show whether a change slowed it."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks import interfaces
from benchmarks.diffs import DRIFTED
from benchmarks.timing import SMRT_DIAG, Command, interleaved
from smrt_diag.smrt.demo.build import build_demo

HEADER = (
    "| Command | Tables | Baseline, ms | This checkout, ms | Ratio | Ratio of CPU time |"
    "\n|---|--:|--:|--:|--:|--:|"
)


def diff_rows(bench, source, runs, program):
    """Yield the rows of `db:diff` from one kind of source."""
    for name, command in bench.our_commands(bench.case(source)).items():
        label = f"`db:diff`, {bench.engine}, {source}"
        if name == DRIFTED:
            label += ", drifted"
        yield _row(label, bench.size, _time_both(command, program, runs, bench.folder))


def tool_rows(size, runs, program):
    """Yield a row for each tool that both checkouts have, on the demo app grown to this size."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        build_demo(project)
        interfaces.grow(project, size)
        commands = {name: command for name, _, command in interfaces.tool_commands(project)}
        commands["--help"] = Command([SMRT_DIAG, "--help"])
        for name, command in commands.items():
            if _has_command(program, name):
                yield _row(f"`{name}`", size, _time_both(command, program, runs, project))


def _has_command(program, name):
    return subprocess.run([program, name, "--help"], capture_output=True).returncode == 0


def _time_both(command, program, runs, folder):
    """Return the timing of the baseline, and that of this checkout."""
    both = {"baseline": command._replace(words=[program, *command.words[1:]]), "ours": command}
    interleaved(both, 1, folder)  # the first run may have bytecode to write
    timings = interleaved(both, runs, folder)
    return timings["baseline"], timings["ours"]


def _row(label, size, timings):
    before, now = timings
    return (
        f"| {label} | {size:,} | {before.seconds * 1000:,.0f} | {now.seconds * 1000:,.0f} "
        f"| {now.seconds / before.seconds:.2f} | {now.cpu_seconds / before.cpu_seconds:.2f} |"
    )
