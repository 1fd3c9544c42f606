"""runtime-check."""

from smrt_diag.codes import Code

MISSING_PROJECT_MANIFEST = Code(
    "missing-project-manifest",
    "error",
    "The project has no manifest.",
    "Build the app.",
)
MISSING_DEPENDENCY_MANIFEST = Code(
    "missing-dependency-manifest",
    "error",
    "A package in `smrtDependencies` is not installed, or has no usable manifest.",
    "Install the package, or build it if it is in this workspace.",
)
MISSING_CONSUMER_REGISTER = Code(
    "missing-consumer-register",
    "error",
    "Installed packages have objects, but the file that registers them at run time is absent.",
    "Build the app with s-m-r-t's consumer plugin, which writes `.smrt/register.js`.",
)
DISCOVERY_ERROR = Code(
    "runtime-discovery-error",
    "error",
    "A manifest, or an object in one, cannot be used.",
    "Correct what the message names, and rebuild.",
)
MISSING_PACKAGE_NAME = Code(
    "missing-manifest-package-name",
    "warning",
    "A manifest names no package, so its classes have no qualified names.",
    "Give package.json a `name`, and rebuild.",
)
QUALIFIED_NAME_MISMATCH = Code(
    "qualified-name-mismatch",
    "error",
    "An object's `qualifiedName` is not its package and class name.",
    "Rebuild the package.",
)
MANIFEST_KEY_MISMATCH = Code(
    "manifest-key-mismatch",
    "error",
    "An object's key in the manifest is not its package and class name.",
    "Rebuild the package.",
)
AMBIGUOUS_EXTENDS = Code(
    "ambiguous-extends-reference",
    "error",
    "A class extends a name that several packages have.",
    "Rebuild with a release of s-m-r-t that records the parent's package, or rename one class.",
)
REGISTRY_COLLISION = Code(
    "runtime-registry-collision",
    "error",
    "Classes cannot be merged into a table: they collide, or a reference is ambiguous.",
    "Give one class its own `tableName`, or name the target as `package:Class`.",
)
SHADOW_CLASS = Code(
    "shadow-class",
    "error",
    "A nearly empty project class hides an installed package's class of the same name.",
    "Import the package's class instead, or rename yours.",
)
DUPLICATE_SHORT_NAME = Code(
    "duplicate-short-name",
    "warning",
    "A project class has the name of an installed package's class.",
    "Refer to either by its qualified name.",
)
PASSED = Code(
    "runtime-check-passed",
    "info",
    "The manifests boot without an error.",
    "Nothing to do.",
)
