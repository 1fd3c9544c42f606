"""Finding and reading a package's source files, without leaving the package."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from smrt_diag.errors import FileError
from smrt_diag.smrt.manifests import codes
from smrt_diag.smrt.manifests.paths import confined, real_path
from smrt_diag.smrt.manifests.reading import file_mentions
from smrt_diag.smrt.manifests.records import Problems
from smrt_diag.system.textfiles import MIB, display_path, read_text

SOURCE_LIMIT = 32 * MIB
MAX_FOLDERS = 50_000

_SKIPPED_FOLDERS = ("node_modules", "dist", "build")
# A folder with one of these files is another package, or a Python environment.
_FOREIGN_FOLDER_SIGNS = ("package.json", "pyvenv.cfg")
_SOURCE_NAME = re.compile(r"(?<!\.d)(?<!\.test)(?<!\.spec)\.(?:[jt]sx?|mts)$")
# `@smrt` itself, `@core.smrt`, or an import that renames it; but not the scope `@smrt/`.
_MODEL_MARK = re.compile(r"smrt(?:(?<=[@.]smrt)(?![\w/.-])|\s+as\s)")


def walk_files(folder: Path) -> Iterator[Path]:
    """Yield a package's files, but not build output, hidden folders or other packages.

    No link to a folder is followed, and a link to a file only if it stays inside.
    """
    real_folder = real_path(folder)
    for visited, (parent, subfolders, names) in enumerate(os.walk(folder)):
        place = Path(parent)
        if visited > MAX_FOLDERS:
            raise FileError(f"the project has more than {MAX_FOLDERS} folders; is this its root?")
        is_top = visited == 0
        if not is_top and any(sign in names for sign in _FOREIGN_FOLDER_SIGNS):
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if _is_walked(name))
        for name in sorted(names):
            path = place / name
            if not path.is_symlink() or confined(path, real_folder):
                yield path


def is_source(relative_path: str) -> bool:
    """Say whether the scan reads a file: a script, but no test and no declaration file."""
    *folders, name = relative_path.split("/")
    is_script = _SOURCE_NAME.search(name) is not None
    return is_script and "__tests__" not in folders and all(map(_is_walked, folders))


def source_files(folder: Path) -> Iterator[Path]:
    """Yield the files of a package that the scan reads."""
    prefix_length = len(folder.as_posix())  # slicing is far quicker than `relative_to`
    for path in walk_files(folder):
        if is_source(path.as_posix()[prefix_length:]):
            yield path


def may_declare_models(text: str) -> bool:
    """Say, without parsing, whether a file may use the decorator `@smrt`."""
    return _MODEL_MARK.search(text) is not None


def read_sources(paths: Collection[Path], folder: Path, problems: Problems) -> dict[str, str]:
    """Return the files' texts by their paths relative to `folder`.

    A file that cannot be read is left out, and recorded in `problems` if it may hold a model.
    """
    texts = {}
    for path in _without_links_among(paths):
        label = display_path(path, folder)
        try:
            texts[label] = read_text(path, label, SOURCE_LIMIT)
        except FileError as error:
            if file_mentions(path, b"smrt") or not os.access(path, os.R_OK):
                diagnostic = problems.leave_out(label, codes.SOURCE_UNREADABLE, str(error))
                diagnostic["filePath"] = label
    return texts


def _without_links_among(paths: Collection[Path]) -> Collection[Path]:
    """Drop each link that leads to another of the paths, so that no file is read twice."""
    targets = {path: real_path(path) for path in paths if path.is_symlink()}
    if not targets:
        return paths
    listed = set(paths)
    return [path for path in paths if targets.get(path) not in listed]


def _is_walked(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name not in _SKIPPED_FOLDERS
