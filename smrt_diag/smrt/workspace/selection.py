"""Choosing the packages and models that a task is about."""

from collections.abc import Iterable

from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.models import Model
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import PackageScope
from smrt_diag.smrt.workspace.words import Topic

_FALLBACK_PACKAGES = 8


def model_score(topic: Topic, model: Model) -> int:
    return (
        3 * topic.mentions(model.name)
        + (topic.mentions(model.table) or topic.mentions(model.collection))
        + min(3, sum(topic.mentions(field["name"]) for field in model.fields))
        + sum(map(topic.mentions, model.tags))
    )


def package_score(topic: Topic, package: Package) -> int:
    return (
        5 * topic.mentions(package.name)
        + 4 * topic.mentions(package.short_name)
        + sum(model_score(topic, model) for model in package.models)
    )


def ranked_models(topic: Topic, package: Package, files: Iterable[str] = ()) -> list[Model]:
    """Put the models of these files first, then those that the text is most about."""
    first = set(files)
    return sorted(package.models, key=lambda m: (m.file not in first, -model_score(topic, m)))


def select_packages(
    index: WorkspaceIndex,
    topic: Topic,
    scope: PackageScope,
    query: str | None,
    files: Iterable[str] = (),
) -> list[Package]:
    """Return the packages that are named, own a changed file or match the text, best first."""
    candidates = index.select(scope)
    scores = {package: package_score(topic, package) for package in candidates}
    wanted = {*(index.select(scope, query) if query else ()), *map(index.owner, files)}
    if chosen := [package for package in candidates if package in wanted or scores[package]]:
        return sorted(chosen, key=lambda package: -scores[package])
    authored = [package for package in candidates if package.models and not package.installed_as]
    return sorted(authored or candidates, key=lambda p: -len(p.models))[:_FALLBACK_PACKAGES]


def split_sdk(
    index: WorkspaceIndex, packages: list[Package]
) -> tuple[list[Package], list[Package]]:
    """Return the packages that are not of the SDK, and the SDK packages among or used by them."""
    names = {name for package in packages for name in (package.name, *package.dependencies)}
    sdk = [package for package in index.select("sdk") if package.name in names]
    return [package for package in packages if package.kind != "sdk"], sdk
