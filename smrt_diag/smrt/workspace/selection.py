"""Choosing the packages and models that a task is about."""

from collections.abc import Iterable

from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.models import Model
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import PackageScope
from smrt_diag.smrt.workspace.words import Topic

_FALLBACK_PACKAGES = 8

# What a mention of each kind of name is worth. A table, a field or a tag is worth one point.
_PACKAGE_NAME_POINTS = 5
_SHORT_NAME_POINTS = 4
_CLASS_NAME_POINTS = 3
_MAX_FIELD_POINTS = 3


def model_score(topic: Topic, model: Model) -> int:
    """Return how much a text is about a model: 0 if it mentions nothing of it."""
    score = 0
    if topic.mentions(model.name):
        score += _CLASS_NAME_POINTS
    if topic.mentions(model.table) or topic.mentions(model.collection):
        score += 1
    fields = [field for field in model.fields if topic.mentions(field["name"])]
    tags = [tag for tag in model.tags if topic.mentions(tag)]
    return score + min(len(fields), _MAX_FIELD_POINTS) + len(tags)


def _package_score(topic: Topic, package: Package) -> int:
    score = sum(model_score(topic, model) for model in package.models)
    if topic.mentions(package.name):
        score += _PACKAGE_NAME_POINTS
    if topic.mentions(package.short_name):
        score += _SHORT_NAME_POINTS
    return score


def ranked_models(topic: Topic, package: Package, files: Iterable[str] = ()) -> list[Model]:
    """Return a package's models: first those of these files, then by how well they match."""
    preferred_files = set(files)
    ranked = sorted(package.models, key=lambda model: model_score(topic, model), reverse=True)
    preferred = [model for model in ranked if model.file in preferred_files]
    others = [model for model in ranked if model.file not in preferred_files]
    return preferred + others


def select_packages(
    index: WorkspaceIndex,
    topic: Topic,
    scope: PackageScope,
    query: str | None,
    changed_files: Iterable[str],
) -> list[Package]:
    """Return the packages that `query` names, that own a changed file or match the text.

    The best match comes first. If there is none, return the packages with the most models.
    """
    candidates = index.select(scope)
    scores = {package: _package_score(topic, package) for package in candidates}
    wanted = {index.owner(file) for file in changed_files}
    if query:
        wanted.update(index.select(scope, query))
    chosen = [package for package in candidates if package in wanted or scores[package] > 0]
    if chosen:
        return sorted(chosen, key=lambda package: scores[package], reverse=True)

    authored = [package for package in candidates if package.models and not package.installed_as]
    largest = sorted(authored or candidates, key=lambda package: len(package.models), reverse=True)
    return largest[:_FALLBACK_PACKAGES]


def sdk_packages_of(index: WorkspaceIndex, packages: list[Package]) -> list[Package]:
    """Return the SDK packages that are among these packages, or that they depend on."""
    names = {package.name for package in packages}
    for package in packages:
        names.update(package.dependencies)
    return [package for package in index.select("sdk") if package.name in names]
