"""Configuration."""

from smrt_diag.codes import Code

INVALID_CONFIG = Code(
    "invalid_config",
    "error",
    "A config or environment file is malformed, or its database URL is known only by running it.",
    "Fix the file and line in the message, or pass --db-url.",
)
