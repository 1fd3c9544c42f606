"""A package's own objects: from its knowledge artifact, else its manifest, else its source."""

from collections.abc import Container

from smrt_diag.smrt.manifests.reading import source_file
from smrt_diag.smrt.manifests.records import Json, Manifest
from smrt_diag.smrt.workspace.loose_json import as_objects, as_text
from smrt_diag.smrt.workspace.models import Model, from_artifact, from_entry
from smrt_diag.smrt.workspace.package import Package

ARTIFACT_PLACES = (
    ".smrt/smrt-knowledge.json",
    "dist/smrt-knowledge.json",
    "src/manifest/smrt-knowledge.json",
)


def load_objects(package: Package) -> None:
    """Set a package's `models`, and say where they came from or why there are none."""
    _load_artifact(package)
    manifest_models = own_models(package, package.manifest) if package.manifest else []
    artifact_models = _artifact_models(package, manifest_models)
    if artifact_models:
        package.models = artifact_models
        package.object_source = "domain-artifact"
    elif manifest_models:
        package.models = manifest_models
        package.object_source = "manifest"
    elif package.installed_as:  # a dependency's source is never scanned
        package.object_source_reason = "no-generated-artifact"
    elif scanned_models := own_models(package, package.scan):
        package.models = scanned_models
        package.object_source = "scanner"
    elif package.scan.diagnostics:
        package.object_source_reason = "scanner-failed"
    else:
        package.object_source_reason = "no-smrt-objects-in-sources"


def _load_artifact(package: Package) -> None:
    """Set a package's `artifact` to the first usable one. Those before it become diagnostics."""
    for place in ARTIFACT_PLACES:
        document = package.read_json(place)
        if document is None:
            continue
        if document.get("schemaVersion") == 1 and isinstance(document.get("objects"), list):
            package.artifact = document
            package.artifact_path = place
            return
        reason = f"{package.path(place)} needs schemaVersion 1 and a list of objects"
        package.report_unreadable(place, reason)


def own_models(
    package: Package, manifest: Manifest, only_files: Container[str | None] | None = None
) -> list[Model]:
    """Return the package's own models in a manifest: all, or those declared in `only_files`.

    The owners of the other entries are added to `package.foreign_owners`.
    """
    table_of = package.table_finder(manifest)
    models = []
    for entry in manifest.entries.values():
        owner = as_text(entry.get("packageName") or manifest.package_name)
        if owner and owner != package.name:
            package.foreign_owners.add(owner)
            continue
        file = _model_file(package, entry)
        if only_files is None or file in only_files:
            models.append(from_entry(entry, package.name, file, table_of(entry)))
    return models


def _model_file(package: Package, entry: Json) -> str | None:
    """Return the path from the root to a class's source. An installed package has none."""
    if package.installed_as:
        return None
    name = source_file(entry, package.folder)
    return package.path(name) if name else None


def _artifact_models(package: Package, manifest_models: list[Model]) -> list[Model]:
    """Return the package's own models in its artifact, and note the owners of the others.

    An artifact names no files, so those are taken from the manifest's models.
    """
    if package.artifact is None:
        return []
    files = {model.name: model.file for model in manifest_models}
    models = []
    for item in as_objects(package.artifact["objects"]):
        if not as_text(item.get("name")):
            continue
        owner = as_text(item.get("packageName"))
        if owner and owner != package.name:
            package.foreign_owners.add(owner)
            continue
        model = from_artifact(item, package.name)
        model.file = files.get(model.name)
        models.append(model)
    return models
