"""Project tools."""

from smrt_diag.codes import Code

_REBUILD = "Build the package again."

UNREADABLE_PROJECT_FILE = Code(
    "unreadable-project-file",
    "error",
    "A package.json, workspace file, manifest, artifact or doc is unusable, and was passed over.",
    "Fix the file that the message names, or build again if it is generated.",
)
NOT_A_MANIFEST = Code(
    "manifest-without-objects",
    "warning",
    "A manifest.json has no `objects`, so it is some other tool's and was passed over.",
    "Nothing to do, unless it should be the s-m-r-t manifest: then build again.",
)
NO_OBJECTS = Code(
    "no-smrt-objects-discovered",
    "error",
    "No artifact, manifest or source file declares an object.",
    "Check the project folder and the workspace globs.",
)
NO_AUTHORED_OBJECTS = Code(
    "no-authored-smrt-objects",
    "warning",
    "Only installed packages declare objects.",
    "If the project has models of its own, check the project folder and the workspace globs.",
)
UNSAFE_GLOB = Code(
    "unsafe-workspace-glob",
    "error",
    "A workspace glob points outside the root, and was ignored.",
    "Write it relative to the root, without `..`.",
)
GLOB_ROOT_ESCAPE = Code(
    "workspace-glob-root-escape",
    "error",
    "A workspace glob matches a link to a folder outside the root, which was not read.",
    "Move the package into the workspace, or exclude the link with a `!` glob.",
)
GLOB_EXPANSION_LIMIT = Code(
    "workspace-glob-expansion-limit",
    "error",
    "The workspace globs cover too many patterns, folders or packages.",
    "Narrow them, above all any with `**`.",
)
FOREIGN_OBJECTS = Code(
    "foreign-manifest-objects",
    "warning",
    "Every object in a package's manifest belongs to another package.",
    "If the package has models of its own or was renamed, build it again.",
)
PARTLY_FOREIGN_OBJECTS = Code(
    "partial-foreign-manifest-objects",
    "warning",
    "A manifest holds objects of packages that are neither in the workspace nor installed.",
    "Install the dependencies, or build again if they were removed.",
)
DUPLICATE_OBJECT = Code(
    "duplicate-object-identity",
    "warning",
    "Two packages declare the same class on the same table.",
    "Build both again; if it stays, rename one class or its table.",
)
GIT_UNAVAILABLE = Code(
    "git-unavailable",
    "warning",
    "git could not say which files changed.",
    "Run inside a git work tree, or pass changedFiles.",
)
DEPRECATED_TOOL_NAME = Code(
    "deprecated_tool_name",
    "info",
    "The tool is an older name for build-context.",
    "Call build-context with `task`.",
)
UNKNOWN_CONFLICT_COLUMN = Code(
    "unknown-conflict-column",
    "warning",
    "The generated class's conflict key names a column that the class does not have.",
    "Use column names (`tenant_id`, not `tenantId`), or add the field.",
)

MISSING_AGENTS_MD = Code(
    "missing-agents-md",
    "error",
    "The package has no AGENTS.md.",
    "Write one beside its package.json.",
)
NESTED_AGENTS_MD = Code(
    "nested-agents-md",
    "error",
    "A package inside another has its own AGENTS.md, so an agent would load both.",
    "Move the text to a doc that the outer AGENTS.md links.",
)
MISSING_CLAUDE_SHIM = Code(
    "missing-claude-shim",
    "error",
    "The package has no CLAUDE.md.",
    "Add one with the single line `@AGENTS.md`.",
)
CLAUDE_NOT_SHIM = Code(
    "claude-not-shim",
    "error",
    "CLAUDE.md holds something other than `@AGENTS.md`.",
    "Move its text to AGENTS.md.",
)
FILES_ENTRY_MISSING = Code(
    "package-files-entry-missing",
    "error",
    "`files` in package.json lists a path that does not exist.",
    "Remove the entry or restore the path.",
)
FILES_MISSING_AGENTS = Code(
    "package-files-missing-agents",
    "error",
    "The package would be published without AGENTS.md.",
    "Add it to `files` in package.json, or mark the package private.",
)
FILES_MISSING_CLAUDE = Code(
    "package-files-missing-claude-shim",
    "error",
    "The package would be published without CLAUDE.md.",
    "Add it to `files` in package.json, or mark the package private.",
)
MISSING_DOMAIN_KNOWLEDGE = Code(
    "missing-domain-knowledge",
    "error",
    "package.json exports smrt-knowledge.json, but there is no usable one.",
    _REBUILD,
)
KNOWLEDGE_SOURCE_MISSING = Code(
    "domain-knowledge-source-missing",
    "error",
    "A file that smrt-knowledge.json was made from is gone.",
    "Restore the file, or build the package again.",
)
STALE_DOMAIN_KNOWLEDGE = Code(
    "stale-domain-knowledge",
    "warning",
    "A file changed after smrt-knowledge.json was made from it.",
    _REBUILD,
)
STALE_HAVE_NAMESPACE = Code(
    "stale-have-namespace",
    "warning",
    "A doc mentions the retired `@have/` scope.",
    "Write `@happyvertical/`.",
)
STALE_CORE_NAMESPACE = Code(
    "stale-smrt-core-namespace",
    "warning",
    "A doc mentions the retired package `@smrt/core`.",
    "Write `@happyvertical/smrt-core`.",
)
STALE_FIELD_HELPERS = Code(
    "stale-field-helper-import",
    "warning",
    "A doc mentions the retired module `@happyvertical/smrt-core/fields`.",
    "Show typed properties and the decorators of `@happyvertical/smrt-core`.",
)
INTEGER_RATE = Code(
    "numeric-precision-rate",
    "warning",
    "A field named like a rate gets an integer column, which holds no fraction.",
    "Initialise it with a dot (`0.0`), or state the type in `@field`.",
)
DECIMAL_MONEY = Code(
    "numeric-precision-money",
    "warning",
    "A field named like money gets a floating-point column, which is not exact.",
    "Store minor units in an integer (`0`), or state the type in `@field`.",
)

PACKAGE_MANIFEST_REVIEW = Code(
    "package-manifest-review",
    "warning",
    "A package.json changed.",
    "Compare its exports, files and dependencies with what the code uses.",
)
PUBLIC_ENTRYPOINT_REVIEW = Code(
    "public-entrypoint-review",
    "warning",
    "A file that is part of a package's public surface changed.",
    "Look for removed or renamed exports.",
)
AGENT_EXPERTISE_REVIEW = Code(
    "agent-expertise-review",
    "warning",
    "AGENTS.md, or a doc that it links, changed.",
    "Check the new text against the code.",
)
RELATIONSHIP_REVIEW = Code(
    "relationship-sensitive-review",
    "info",
    "A changed model has relationships.",
    "Check the other end of each.",
)
MCP_SURFACE_REVIEW = Code(
    "mcp-surface-review",
    "info",
    "A changed model is exposed as MCP tools, whose arguments follow its fields.",
    "Check that each new field may be exposed.",
)

MISSING_DEPENDENCIES = Code(
    "missing-happyvertical-dependencies",
    "error",
    "A package imports a `@happyvertical` package that its package.json does not declare.",
    "Add it to that package.json.",
)
MISSING_MANIFEST = Code(
    "missing-generated-manifest-artifact",
    "info",
    "A package has `@smrt` classes but no generated manifest.",
    "Build the package.",
)
CUSTOM_MANIFEST = Code(
    "custom-object-manifest-generation",
    "error",
    "Project code writes its own manifest.json of objects.",
    "Let the framework's scanner write the manifest.",
)
