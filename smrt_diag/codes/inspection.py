"""Inspecting the live schema."""

from smrt_diag.codes import Code

INSPECTION_INCOMPLETE = Code(
    "inspection_incomplete",
    "warning",
    "Some objects could not be read, so they and their references are not in the answer.",
    "Follow the reason of each entry in `coverage.unchecked`.",
)
