"""A file that is mostly free pages."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.free_space import is_mostly_free
from smrt_diag.system.textfiles import MIB

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


FREE_PAGES = Code(
    "sqlite_free_pages",
    "info",
    "Most of the file is free pages. New rows reuse them, but the file and its backups stay large.",
    "Run `VACUUM;` at a quiet time. It blocks writes while it runs, needs room for a second copy "
    "of the rows, and may renumber rowids that no INTEGER PRIMARY KEY names.",
)


def run(checkup: "Checkup[SqliteSession]") -> Results:
    [(free, total)] = checkup.session.fetch(_BYTES)
    if is_mostly_free(free, total):
        message = f"{free // MIB:,} of the file's {total // MIB:,} MiB are free pages"
        yield Finding(FREE_PAGES, message, {"freeBytes": free, "databaseBytes": total})


CHECK = Check("free space", (FREE_PAGES,), Harm.LEFTOVER, run)

_BYTES = """
    SELECT freelist_count * page_size, page_count * page_size
    FROM pragma_freelist_count(), pragma_page_count(), pragma_page_size()
"""
