"""Manifests and model sources."""

from smrt_diag.codes import Code

_REBUILD = "Rebuild the app, so that it writes its manifest again."

PROJECT_MANIFEST_MISSING = Code(
    "boot_project_manifest_missing",
    "warning",
    "The project has no manifest. Its objects, if any, come from a scan of its source.",
    "Build the app for an answer from its manifest, or pass --project.",
)
PROJECT_MANIFEST_INVALID = Code(
    "boot_project_manifest_invalid",
    "error",
    "The project's manifest cannot be read, or is not a manifest.",
    _REBUILD,
)
DEPENDENCY_MANIFEST_INVALID = Code(
    "boot_dependency_manifest_invalid",
    "warning",
    "An installed package's manifest cannot be read.",
    "Reinstall or rebuild the package.",
)
DEPENDENCY_MANIFEST_MISSING = Code(
    "boot_dependency_manifest_missing",
    "warning",
    "The project uses an s-m-r-t package that has no manifest here, so its tables are unknown.",
    "Install the project's packages, and build those of its own workspace.",
)
OBJECT_INVALID = Code(
    "boot_object_invalid",
    "warning",
    "One object is malformed, so it and its table are left out.",
    "Correct what the message names, and rebuild.",
)
TABLE_NAME_COLLISION = Code(
    "boot_table_name_collision",
    "warning",
    "Classes that are not one single-table family claim the same table, which is left out.",
    "Give one of them its own `tableName`, or map it in `smrt.tableNames`.",
)
AMBIGUOUS_PARENT = Code(
    "boot_ambiguous_parent",
    "warning",
    "A class extends a name that several packages have, so it is booted without a parent.",
    "Rename one of them, or rebuild with a release of s-m-r-t that records the parent's package.",
)
AMBIGUOUS_REFERENCE = Code(
    "boot_ambiguous_reference",
    "warning",
    "A foreign key's target has namesakes in several packages, so its table is left out.",
    "Name it as `package:Class`.",
)
SOURCE_UNREADABLE = Code(
    "source_unreadable",
    "error",
    "A source file cannot be read or parsed, so its classes are missing from the scan.",
    "Fix the file at the line given, or build the app so that no scan is needed.",
)
SOURCE_UNRESOLVED = Code(
    "source_unresolved",
    "warning",
    "A class depends on an option or a parent that the scan cannot work out without running code.",
    "Build the app, install its packages, or write the option as a literal.",
)
STALE_MANIFEST = Code(
    "stale_manifest",
    "warning",
    "The manifest no longer matches the model sources, so a diff against it misleads.",
    _REBUILD,
)
OBJECT_AMBIGUOUS = Code(
    "object_ambiguous",
    "warning",
    "Several packages have a class of that name.",
    "Pass one of the qualified names in the message.",
)
DDL_UNAVAILABLE = Code(
    "ddl_unavailable",
    "warning",
    "The object has no table, or its table cannot be written as SQL.",
    "See the message; a collection's table is its item's.",
)
ENGINE_CANNOT_BUILD = Code(
    "engine_cannot_build",
    "info",
    "The engine cannot build a declared index or foreign key, so it is not expected there.",
    "Nothing to do, unless the app relies on the database to enforce it.",
)
