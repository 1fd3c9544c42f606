"""Reading s-m-r-t's system tables."""

from smrt_diag.codes import Code

RETIRED = Code(
    "category_unavailable_retired",
    "info",
    "s-m-r-t stopped writing _smrt_registry in 1.10.1, and no classes were found to compare with.",
    "Build the project, or pass --project, so that its manifests can be read.",
)
REGISTRY_INCOMPLETE = Code(
    "registry_incomplete",
    "warning",
    "Some of the project's classes could not be read, so what depends on knowing all is withheld.",
    "Run `smrt-diag runtime:check`, and rebuild the manifests that it names.",
)
