"""A package's source files, and what a name in one of them refers to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.modules import Import, imported_names
from smrt_diag.smrt.javascript.syntax import first_error, parse, text_of

CLASS_NODES = ("class_declaration", "abstract_class_declaration", "class")
TYPE_NODES = ("type_alias_declaration", "enum_declaration")

_DECLARATION = re.compile(r"\b(?:class|type|enum|const)\s+([\w$]+)")
_SCRIPT_SUFFIX = re.compile(r"\.m?[jt]sx?$")
_PATH_ALIASES = {"$lib": "src/lib", "@": "src", "~": "src"}

# Valid TypeScript that tree-sitter's grammar rejects, and equivalents on the same lines.
_GRAMMAR_GAPS = (
    # A property that is called `abstract` or `accessor`
    (r"(?m)(^[ \t]*+|\) )(abstract|accessor)(?=[?!]?[ \t]*+[:=;])", r"\1'\2'"),
    (r"\babstract override\b", "abstract"),
    (r"\bexport type \*", "export *"),
    # import('./types.js').Author[]
    (r"""\bimport\((?:'[^'\n]*+'|"[^"\n]*+")\)""", "imported"),
    # query<Row>`SELECT 1`
    (r"(?<=\w)<(?:[^<>`\n]|<[^<>`\n]*+>)*+>(?=`)", ""),
    # class Box<in out T>
    (r"(?<=[<,])( ?)(?:in out|in|out) (?=[A-Z])", r"\1"),
)


class Module:
    """One parsed file. `error` is the node of its first syntax error, if it has one."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.root = parse(text.encode(errors="replace"), jsx=path.endswith("x"))
        if self.root.has_error:
            for gap, replacement in _GRAMMAR_GAPS:
                text = re.sub(gap, replacement, text)
            # A `.js` file may hold JSX too.
            self.root = parse(text.encode(errors="replace"), jsx=not path.endswith("ts"))
        self.error = first_error(self.root)

    @cached_property
    def declarations(self) -> dict[str, Node]:
        """The top-level classes, type aliases and enums, by name."""
        found = {}
        for statement in self.root.named_children:
            node = _without_export(statement)
            if node and node.type in (*CLASS_NODES, *TYPE_NODES):
                found[text_of(node.child_by_field_name("name"))] = node
        return found

    @cached_property
    def constants(self) -> set[str]:
        """The names of the exported constants and enums."""
        names = set()
        for statement in self.root.named_children:
            exported = statement.child_by_field_name("declaration")
            if exported and exported.type in ("lexical_declaration", "enum_declaration"):
                # An enum has its name itself, and `const a = 1, b = 2` has one in each child.
                for node in (exported, *exported.named_children):
                    names.add(text_of(node.child_by_field_name("name")))
        return names

    @cached_property
    def imports(self) -> dict[str, Import]:
        """What the file imports, by the name that it has here."""
        imports = {}
        for statement in self.root.named_children:
            if statement.type == "import_statement":
                for imported in imported_names(statement):
                    imports[imported.local] = imported
        return imports

    def exports_as(self, name: str, alias: str) -> bool:
        """Say whether the file has `export { name as alias }` for a value of its own."""
        for statement in self.root.named_children:
            words = [child.type for child in statement.children if child.type != ";"]
            if words == ["export", "export_clause"]:
                specifiers = statement.children[1].named_children
                if any(text_of(each).split() == [name, "as", alias] for each in specifiers):
                    return True
        return False

    def original_name(self, written: str) -> str:
        """Return the exported name behind `import { a as written }` or `namespace.a`."""
        imported = self.imports.get(written)
        if imported and imported.exported not in ("default", "*"):
            return imported.exported
        return written.rpartition(".")[2]

    def origin(self, written: str) -> str | None:
        """Return the specifier that a name is imported from."""
        imported = self.imports.get(written.partition(".")[0])
        return imported.specifier if imported else None


class Declaration(NamedTuple):
    """A class, type alias or enum, with the file that declares it."""

    module: Module
    node: Node


class Sources:
    """Texts by relative path. A file is parsed when it is first needed."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.parsed: dict[str, Module] = {}
        self.looked_up: list[str] = []  # the names that one file has sought in others

    def module(self, path: str) -> Module:
        """Return the parsed file at one of the paths in `texts`."""
        if path not in self.parsed:
            self.parsed[path] = Module(path, self.texts[path])
        return self.parsed[path]

    def find(self, module: Module, written: str, kinds: tuple[str, ...]) -> Declaration | None:
        """Return the class or type that a name means in `module`, if this package declares it."""
        if written in module.declarations:
            node = module.declarations[written]
            return Declaration(module, node) if node.type in kinds else None
        name = module.original_name(written)
        for path in self.declaring_files(module, module.origin(written) or "", name):
            other = self.module(path)
            declared = other.declarations.get(name)
            if declared and declared.type in kinds:
                return Declaration(other, declared)
        return None

    def declaring_files(self, module: Module, specifier: str, name: str) -> list[str]:
        """Return the files that an imported name may come from, the likeliest first.

        Looking the name up finds it behind index files and path aliases of any kind.
        """
        self.looked_up.append(name)
        stem = _import_stem(module.path, specifier)
        named = [path for path in (f"{stem}.ts", f"{stem}.js") if path in self.texts]
        others = [path for path in self._files_by_name.get(name, ()) if path != module.path]
        in_named_folder = [path for path in others if path.startswith(f"{stem}/")]
        elsewhere = [path for path in others if not path.startswith(f"{stem}/")]
        return named + in_named_folder + elsewhere

    @cached_property
    def _files_by_name(self) -> dict[str, list[str]]:
        """The files that seem to declare each name, judging by their text alone."""
        files = defaultdict(list)
        for path, text in self.texts.items():
            for name in dict.fromkeys(_DECLARATION.findall(text)):
                files[name].append(path)
        return files


def _without_export(statement: Node) -> Node | None:
    """Return what an `export` statement declares, or any other statement as it is."""
    if statement.type != "export_statement":
        return statement
    return statement.child_by_field_name("declaration") or statement.child_by_field_name("value")


def _import_stem(importer_path: str, specifier: str) -> str:
    """Return the path in the package that an import names, without its suffix or `/index`."""
    head, slash, rest = specifier.partition("/")
    if head in (".", ".."):
        place = posixpath.join(posixpath.dirname(importer_path), specifier)
    else:
        place = _PATH_ALIASES.get(head, head) + slash + rest
    return _SCRIPT_SUFFIX.sub("", posixpath.normpath(place)).removesuffix("/index")
