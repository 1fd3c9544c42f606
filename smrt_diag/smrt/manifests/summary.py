"""What a boot read, as every answer about the registry reports it."""

from datetime import UTC, datetime
from pathlib import Path

from typing_extensions import TypedDict

from smrt_diag.smrt.manifests.packages import package_name
from smrt_diag.smrt.manifests.records import Registry
from smrt_diag.system.textfiles import display_path


class ManifestSummary(TypedDict):
    kind: str
    packageName: str | None
    path: str | None
    objectCount: int


class BootSummary(TypedDict):
    provenance: str
    bootedAt: str
    projectName: str
    objectCount: int
    manifestCount: int
    manifests: list[ManifestSummary]
    missingPackages: list[str]


def timestamp() -> str:
    """Return the time now, as JavaScript's `toISOString` writes it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def boot_summary(registry: Registry, root: Path) -> BootSummary:
    """Return the `boot` part of an answer. A scan is listed, but not counted as a manifest."""
    files = [manifest for manifest in registry.manifests if manifest.path is not None]
    return {
        "provenance": registry.provenance,
        "bootedAt": timestamp(),
        "projectName": package_name(root) or root.name,
        "objectCount": sum(len(manifest.entries) for manifest in registry.manifests),
        "manifestCount": len(files),
        "manifests": [
            {
                "kind": manifest.kind,
                "packageName": manifest.package_name,
                "path": display_path(manifest.path, root) if manifest.path else None,
                "objectCount": len(manifest.entries),
            }
            for manifest in registry.manifests
        ],
        "missingPackages": registry.missing_packages,
    }
