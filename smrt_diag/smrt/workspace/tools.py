"""The static tools. They read a project's files, and need neither a database nor Node."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, Unpack

from typing_extensions import TypedDict

from smrt_diag.connection.provenance import STATIC
from smrt_diag.connection.settings import project_root
from smrt_diag.smrt.workspace import agent_skills, codes, results
from smrt_diag.smrt.workspace.class_spec import ClassName, ClassOptions, Property
from smrt_diag.smrt.workspace.results import NAME_KEYS
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Argument, Cursor, PathArgument
from smrt_diag.tools.budget import MAX_ANSWER_CHARS, cap_lists, fit_diagnostics, fit_page
from smrt_diag.tools.paging import Pager
from smrt_diag.tools.tool import tool

if TYPE_CHECKING:
    from smrt_diag.smrt.workspace.index import WorkspaceIndex

K = TypeVar("K", bound=results.Knowledge)


def _at_least(minimum: int) -> Argument:
    """Return the mark of a whole number that may not be below `minimum`."""

    def check(number: int) -> int:
        if number < minimum:
            raise ValueError(f"give at least {minimum}")
        return number

    return Argument(rule=check, json_schema=lambda: {"minimum": minimum, "type": "integer"})


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


_FOLDER = Argument("Project folder. Default: the current one.")
Directory = Annotated[PathArgument, Argument(wire_name="directory"), _FOLDER]
RootDir = Annotated[PathArgument, Argument(wire_name="rootDir"), _FOLDER]
PageSize = Annotated[int | None, _at_least(1), Argument("At most this many in one answer.")]
PackageScope = Annotated[
    results.PackageScope,
    Argument("project: all packages. local, package: authored here. installed, sdk."),
]
PackageQuery = Annotated[str | None, Argument("Part of a package's name, or its folder.")]
Focus = Annotated[str | None, Argument("What to concentrate on.")]
Idea = Annotated[str | None, Argument("What is to be designed (task architecture).")]
ChangedFiles = Annotated[
    list[str] | None, Argument("Files to review. Default: what git says has changed.")
]
Base = Annotated[str, Argument("Review the changes since this git revision.")]
Mode = Annotated[results.Mode, Argument("Which parts of a review to return.")]


class ContextOptions(TypedDict, total=False):
    focus: Focus
    documentation: Annotated[str | None, Argument("Notes or requirements to include.")]
    scope: PackageScope
    package: PackageQuery
    detail: Annotated[
        results.Detail,
        Argument(
            "summary (default): docs by path. full: embeds the matching docs and the "
            "models' fields. complete: embeds all docs, and returns whole package records."
        ),
    ]


@tool(verbatim=["data"])
def generate_smrt_class(
    class_name: Annotated[ClassName, Argument("In PascalCase.")],
    properties: Annotated[list[Property], Argument("The fields that hold values.")],
    **options: Unpack[ClassOptions],
) -> Answer[str]:
    """Write the TypeScript source of a new s-m-r-t model class. Returns it; writes no file."""
    from smrt_diag.smrt.workspace.scaffold import Scaffold

    scaffold = Scaffold(class_name, properties, options)
    return Answer(
        data=scaffold.source(), coverage={"provenance": STATIC}, diagnostics=scaffold.warnings()
    )


@tool(verbatim=NAME_KEYS)
def introspect_project(
    project: Directory = None,
    *,
    manifest_path: Annotated[
        PathArgument, Argument("Read this manifest, relative to the folder.")
    ] = None,
    detail: Annotated[
        Literal["summary", "full"], Argument("full adds fields, methods and the schema.")
    ] = "summary",
    max_chars: Annotated[
        int, _at_least(0), Argument("Size budget for the objects.")
    ] = MAX_ANSWER_CHARS,
    cursor: Cursor = None,
    limit: PageSize = None,
    include_fields: Annotated[bool, Argument("With detail full.")] = True,
    include_relationships: Annotated[bool, Argument("With detail full.")] = True,
    include_methods: Annotated[bool, Argument("With detail full.")] = True,
) -> Answer[results.Inventory]:
    """List one package's s-m-r-t objects with their tables, tenancy and relationships.

    Reads its manifest, or parses its source if it has not been built. Answers come in pages.
    """
    from smrt_diag.smrt.workspace.inventory import take_inventory
    from smrt_diag.smrt.workspace.object_records import View

    root = project_root(project)
    view = View(
        detail, max_chars, cursor, limit, include_fields, include_relationships, include_methods
    )
    inventory = take_inventory(root, root / manifest_path if manifest_path else None, view)
    return Answer(data=inventory, diagnostics=inventory["diagnostics"])


@tool(verbatim=NAME_KEYS)
def review_smrt_project(
    project: Directory = None,
    *,
    root_dir: Annotated[PathArgument, Argument("Another name for `directory`.")] = None,
    include_source_evidence: Annotated[bool, Argument("Give files and lines.")] = True,
    max_findings: PageSize = None,
    cursor: Cursor = None,
) -> Answer[results.Audit]:
    """Find undeclared @happyvertical imports, and missing or home-made manifests."""
    from smrt_diag.smrt.workspace.audit import audit_project

    root = project_root(project or root_dir)
    audit = audit_project(root, evidence=include_source_evidence, limit=max_findings, cursor=cursor)
    return Answer(data=audit, diagnostics=audit["diagnostics"])


@tool(verbatim=NAME_KEYS)
def check_knowledge_freshness(
    project: RootDir = None,
    *,
    changed: Annotated[
        bool, Argument("Check wording and number fields only in files changed in git.")
    ] = False,
    strict: Annotated[bool, Argument("Count anything stale as an error.")] = False,
    cursor: Cursor = None,
    limit: PageSize = None,
) -> Answer[results.Freshness]:
    """Check that agent docs, knowledge artifacts and manifests still match the source.

    The verdict is `data.ok`. Errors come first.
    """
    from smrt_diag.smrt.workspace.freshness import check_freshness

    pager = Pager(limit, cursor, ["issues"])
    index = _index(project)
    freshness = check_freshness(index, index.packages, strict=strict, changed=changed)
    freshness["issues"] = pager.items("issues", freshness["issues"], fit_page)
    freshness["nextCursor"] = pager.next_cursor
    return Answer(data=freshness, diagnostics=fit_diagnostics(index.diagnostics))


@tool(verbatim=NAME_KEYS)
def reflect_knowledge(project: RootDir = None) -> Answer[results.Reflection]:
    """Count a workspace's packages and relationships, and say where its objects were found."""
    from smrt_diag.smrt.workspace.reflection import reflect

    index = _index(project)
    return _bounded_answer(reflect(index, index.packages))


@tool(verbatim=NAME_KEYS)
def reflect_domain_knowledge(
    project: RootDir = None, *, scope: PackageScope = "project", package: PackageQuery = None
) -> Answer[results.DomainReflection]:
    """As reflect-knowledge, for some of the packages, and count their knowledge artifacts."""
    from smrt_diag.smrt.workspace.reflection import reflect_domain

    index = _index(project)
    return _bounded_answer(reflect_domain(index, index.select(scope, package)))


@tool(verbatim=NAME_KEYS)
def build_context(
    task: Annotated[results.Task, Argument("Review a change, or design something.")],
    project: RootDir = None,
    *,
    changed_files: ChangedFiles = None,
    base: Base = "HEAD",
    idea: Idea = None,
    mode: Mode = "both",
    **options: Unpack[ContextOptions],
) -> Answer[results.TaskContext]:
    """Gather the packages, models and docs that bear on a task. Calls no model.

    A review also says which tables and columns the changed files add, remove or alter.
    """
    from smrt_diag.smrt.workspace import context

    request = context.Request(
        task=task, changed_files=changed_files, base=base, idea=idea, mode=mode, **options
    )
    return _bounded_answer(context.build_context(_index(project), request))


@tool(verbatim=NAME_KEYS)
def smrt_review(
    project: RootDir = None,
    *,
    changed_files: ChangedFiles = None,
    mode: Mode = "both",
    **options: Unpack[ContextOptions],
) -> Answer[results.TaskContext]:
    """Deprecated: call build-context with task "review"."""
    return _deprecated("review", project=project, changed_files=changed_files, mode=mode, **options)


@tool(verbatim=NAME_KEYS)
def smrt_architecture(
    project: RootDir = None, *, idea: Idea = None, **options: Unpack[ContextOptions]
) -> Answer[results.TaskContext]:
    """Deprecated: call build-context with task "architecture"."""
    return _deprecated("architecture", project=project, idea=idea, **options)


@tool(verbatim=NAME_KEYS)
def build_package_specialist_context(
    package: Annotated[str, Argument("Its name, or a part of that.", rule=_not_blank)],
    project: RootDir = None,
    *,
    focus: Focus = None,
) -> Answer[results.SpecialistContext]:
    """Gather one package's docs, models, routes and tests, for work inside that package."""
    from smrt_diag.smrt.workspace.context import specialist_context

    return _bounded_answer(specialist_context(_index(project), package, focus))


@tool(verbatim=["data"])
def list_agent_skills() -> Answer[results.SkillList]:
    """List the bundled skills: step-by-step guides to a task with these tools."""
    return Answer(data={"provenance": STATIC, "skills": agent_skills.list_skills()})


@tool(verbatim=["data"])
def get_agent_skill(
    name: Annotated[str, Argument("smrt-code-review or diagnose-database.")],
    *,
    include_references: Annotated[bool, Argument("Add the files that it links.")] = True,
) -> Answer[results.SkillContent]:
    """Return one bundled skill as Markdown."""
    skill = agent_skills.find_skill(name)
    content: results.SkillContent = {
        "provenance": STATIC,
        **skill,
        "skillMarkdown": agent_skills.skill_text(skill["path"]),
        "referenceFiles": agent_skills.reference_files(skill) if include_references else [],
    }
    return Answer(data=content)


def _index(project: PathArgument) -> "WorkspaceIndex":
    from smrt_diag.smrt.workspace.index import WorkspaceIndex

    return WorkspaceIndex(project_root(project))


def _bounded_answer(data: K) -> Answer[K]:
    """Return the answer for data that has no pages, with its lists cut to the size budget."""
    data["diagnostics"] = fit_diagnostics(data["diagnostics"])
    data = cap_lists(data)
    return Answer(data=data, coverage=dict(data["coverage"]), diagnostics=data["diagnostics"])


def _deprecated(task: results.Task, **arguments: Any) -> Answer[results.TaskContext]:
    """Return the answer of `build-context` for a task, with a notice to call that tool."""
    answer = build_context.run(task=task, **arguments)
    notice = codes.DEPRECATED_TOOL_NAME.diagnostic(f'call build-context with task "{task}"')
    answer.diagnostics = answer.data["diagnostics"] = [*answer.diagnostics, notice]
    return answer
