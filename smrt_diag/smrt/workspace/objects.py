"""A package's own objects: from its knowledge artifact, else its manifest, else its source."""

from collections.abc import Container

from smrt_diag.smrt.manifests.manifests import source_file
from smrt_diag.smrt.manifests.records import Manifest
from smrt_diag.smrt.workspace.loose_json import as_objects, as_text
from smrt_diag.smrt.workspace.models import Model, from_artifact, from_entry
from smrt_diag.smrt.workspace.package import Package

ARTIFACT_PLACES = tuple(f"{f}/smrt-knowledge.json" for f in (".smrt", "dist", "src/manifest"))


def load_objects(package: Package) -> None:
    _load_artifact(package)
    built = own_models(package, package.manifest) if package.manifest else []
    if models := _artifact_models(package, built):
        package.object_source = "domain-artifact"
    elif models := built:
        package.object_source = "manifest"
    elif package.installed_as:
        package.object_source_reason = "no-generated-artifact"
    elif models := own_models(package, package.scan):
        package.object_source = "scanner"
    else:
        failed = package.scan.diagnostics
        package.object_source_reason = "scanner-failed" if failed else "no-smrt-objects-in-sources"
    package.models = models


def _load_artifact(package: Package) -> None:
    for place in ARTIFACT_PLACES:
        document = package.read_json(place)
        if document is None:
            continue
        if document.get("schemaVersion") == 1 and isinstance(document.get("objects"), list):
            package.artifact, package.artifact_path = document, place
            return
        reason = f"{package.path(place)} needs schemaVersion 1 and a list of objects"
        package.report_unreadable(place, reason)


def _is_own(package: Package, owner: object) -> bool:
    if not isinstance(owner, str) or owner in ("", package.name):
        return True
    package.foreign_owners.add(owner)
    return False


def own_models(
    package: Package, manifest: Manifest, only: Container[str | None] | None = None
) -> list[Model]:
    """Return the package's own models in a manifest: all, or those of `only` some files."""
    table_of = package.tables(manifest)
    models = []
    for entry in manifest.entries.values():
        if _is_own(package, entry.get("packageName") or manifest.package_name):
            file = None if package.installed_as else source_file(entry, package.folder)
            file = file and package.path(file)
            if only is None or file in only:
                models.append(from_entry(entry, package.name, file, table_of(entry)))
    return models


def _artifact_models(package: Package, built: list[Model]) -> list[Model]:
    items = as_objects((package.artifact or {}).get("objects"))
    models = [
        from_artifact(item, package.name)
        for item in items
        if as_text(item.get("name")) and _is_own(package, item.get("packageName"))
    ]
    files = {model.name: model.file for model in built}
    for model in models:
        model.file = files.get(model.name)
    return models
