"""The index as data: counted, or whole."""

from smrt_diag.smrt.manifests.summary import timestamp
from smrt_diag.smrt.workspace.freshness import check_freshness
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.models import relationship_counts
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import DomainReflection, Record, Reflection

_INDEX_FORMAT = 3  # the version of s-m-r-t's index whose keys these are


def reflect(index: WorkspaceIndex, packages: list[Package]) -> Reflection:
    """Count these packages and their relationships, and check their freshness."""
    kinds = [package.kind for package in packages]
    return {
        "rootDir": ".",
        "packageCount": len(packages),
        "smrtPackageCount": kinds.count("smrt"),
        "sdkPackageCount": kinds.count("sdk"),
        "relationshipsV2": _relationships(packages),
        "freshness": check_freshness(index, packages),
        **index.knowledge(),
    }


def reflect_domain(index: WorkspaceIndex, packages: list[Package]) -> DomainReflection:
    """Do as `reflect` does, and say which of the packages have or lack a knowledge artifact."""
    with_artifact = [package for package in packages if package.artifact is not None]
    return {
        **reflect(index, packages),
        "domainKnowledgePackageCount": len(with_artifact),
        "missingDomainKnowledgePackages": [
            package.name
            for package in packages
            if package.artifact is None and package.exports_artifact
        ],
    }


def index_record(index: WorkspaceIndex, packages: list[Package], *, complete: bool) -> Record:
    """Return the records of these packages, all together and again by kind."""
    records = {package: package.record(complete=complete) for package in packages}
    return {
        "schemaVersion": _INDEX_FORMAT,
        "generatedAt": timestamp(),
        "rootDir": ".",
        "packages": list(records.values()),
        "smrtPackages": [records[package] for package in packages if package.kind == "smrt"],
        "sdkPackages": [records[package] for package in packages if package.kind == "sdk"],
        "installedPackages": [records[package] for package in packages if package.installed_as],
        "relationshipsV2": _relationships(packages),
        **index.knowledge(),
    }


def _relationships(packages: list[Package]) -> dict[str, int]:
    return relationship_counts(model for package in packages for model in package.models)
