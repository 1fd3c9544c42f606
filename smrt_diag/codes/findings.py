"""The doctor."""

from smrt_diag.codes import Code

CHECK_FAILED = Code(
    "check_failed",
    "warning",
    "One of the doctor's checks could not run. The others did.",
    "Fix the cause in the message; `unchecked` lists all that is unknown.",
)
