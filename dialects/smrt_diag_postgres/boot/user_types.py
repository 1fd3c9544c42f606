"""Schemas, extensions, collations and user-defined types."""

import re
from itertools import count

from smrt_diag.model import Column, Name, ObjectKey, SchemaObject, Trait
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.boot.binding import (
    collation_text,
    declared_type,
    default_text,
    expression_text,
    type_text,
)
from smrt_diag_postgres.boot.naming import made_up_name
from smrt_diag_postgres.boot.state import (
    AlreadyGoneError,
    Domain,
    RefusedError,
    State,
    set_trait,
    unknown,
)
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import key_of
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.clauses import present, when, words
from smrt_diag_postgres.syntax.names import qualified, quote, split_list, unquote
from smrt_diag_postgres.syntax.parser import Node, options, scalar, strings

_ATTRIBUTE = re.compile(r'("(?:[^"]|"")+"|\S+) (.+?)(?: COLLATE (.+))?')
_CHECK_TRAITS = (traits.CHECKS, traits.UNVALIDATED_CHECKS)


def add_new(state: State, item: SchemaObject, statement: Node) -> None:
    """Add an object. If it exists, that is refused without IF NOT EXISTS or OR REPLACE."""
    is_type = item.kind in traits.TYPE_KINDS
    exists = state.declares("type", item.name) if is_type else key_of(item) in state.objects
    if not exists or statement.get("replace"):
        state.add_object(item)
    elif not statement.get("if_not_exists"):
        conditions = dict.fromkeys(traits.ROUTINE_KINDS, "duplicate_function")
        conditions[traits.SCHEMA] = "duplicate_schema"
        message = f"the {item.kind} {qualified(item.name)} already exists"
        raise RefusedError(conditions.get(item.kind, "duplicate_object"), message)


def find_type(state: State, parts: list[str]) -> SchemaObject:
    name = state.locate("type", parts)
    if found := state.user_type(name):
        return found
    raise RefusedError("undefined_object", f"no script creates the type {qualified(name)}")


def create_extension(state: State, statement: Node) -> None:
    """What the script leaves open is filled in at the end, from the live database."""
    given = {
        name: scalar(value) for name, value in options(statement.get("options")).items() if value
    }
    values = {
        traits.IN_SCHEMA: when("schema" in given, quote(given.get("schema", ""))),
        traits.VERSION: given.get("new_version"),
    }
    if statement["extname"] != "plpgsql":
        name = Name("", statement["extname"])
        state.extension_homes.setdefault(name, state.creation_schema())
        add_new(state, SchemaObject(traits.EXTENSION, name, traits=present(values)), statement)


def alter_extension(state: State, statement: Node) -> None:
    version = options(statement.get("options")).get("new_version")
    if extension := state.objects.get(ObjectKey(traits.EXTENSION, Name("", statement["extname"]))):
        set_trait(extension, traits.VERSION, scalar(version) if version else None)


def create_collation(state: State, statement: Node) -> None:
    name = state.new_name(strings(statement["defnames"]))
    given = {key: scalar(value) for key, value in options(statement["definition"]).items() if value}
    locale = given.get("locale") or given.get("lc_collate")
    if locale is None or "@" in locale or "rules" in given:
        raise unknown("this form of collation is not compared", ObjectKey(traits.COLLATION, name))
    text = clauses.collation_options(
        given.get("provider", "libc").lower(),
        locale,
        given.get("lc_ctype", locale),
        given.get("deterministic", "true").lower() not in ("false", "off", "0"),
    )
    add_new(state, SchemaObject(traits.COLLATION, name, traits={traits.OPTIONS: text}), statement)


def create_enum(state: State, statement: Node) -> None:
    labels = ", ".join(map(quote_string, strings(statement.get("vals"))))
    name = state.new_name(strings(statement["typeName"]))
    add_new(state, SchemaObject(traits.ENUM, name, traits=present({traits.LABELS: labels})), {})


def create_range(state: State, statement: Node) -> None:
    subtype = options(statement.get("params")).get("subtype") or {}
    base = type_text(state, subtype["TypeName"]) if "TypeName" in subtype else ""
    name = state.new_name(strings(statement["typeName"]))
    values = present({traits.BASE_TYPE: clauses.without_modifier(base)})
    add_new(state, SchemaObject(traits.RANGE, name, traits=values), {})


def create_composite(state: State, statement: Node) -> None:
    item = SchemaObject(traits.COMPOSITE, state.new_relation_name(statement["typevar"]))
    definitions = (node["ColumnDef"] for node in statement.get("coldeflist", ()))
    set_attributes(item, [_attribute(state, d["colname"], d) for d in definitions])
    add_new(state, item, {})


def _attribute(state: State, name: str, definition: Node) -> Column:
    text = type_text(state, definition["typeName"])
    collation = collation_text(state, definition.get("collClause", {}).get("collname"), text)
    return Column(name, text, collation=collation)


def attributes_of(composite: SchemaObject) -> dict[str, Column]:
    listed = split_list(composite.traits.get(traits.ATTRIBUTES, ""))
    matches = filter(None, map(_ATTRIBUTE.fullmatch, listed))
    return {unquote(m[1]): Column(unquote(m[1]), m[2], collation=m[3]) for m in matches}


def set_attributes(composite: SchemaObject, columns: list[Column]) -> None:
    spelled = (
        words(quote(c.name), c.type, c.collation and f"COLLATE {c.collation}") for c in columns
    )
    set_trait(composite, traits.ATTRIBUTES, ", ".join(spelled))


def alter_attributes(state: State, composite: SchemaObject, command: Node) -> None:
    attributes = attributes_of(composite)
    if definition := command.get("def", {}).get("ColumnDef"):
        name = command.get("name") or definition["colname"]
        attributes[name] = _attribute(state, name, definition)
    elif command["subtype"] == "AT_DropColumn":
        attributes.pop(command["name"], None)
    set_attributes(composite, list(attributes.values()))


def create_domain(state: State, statement: Node) -> None:
    base = type_text(state, statement["typeName"])
    collation = collation_text(state, statement.get("collClause", {}).get("collname"), base)
    values = present({traits.BASE_TYPE: base, traits.COLLATE: collation})
    domain = Domain(traits.DOMAIN, state.new_name(strings(statement["domainname"])), traits=values)
    parent = declared_type(state, base) if not base.endswith("[]") else None
    if parent and (found := state.user_type(parent)):
        set_trait(domain, traits.DOMAIN_DEFAULT, found.traits.get(traits.DOMAIN_DEFAULT))
    for constraint in statement.get("constraints", ()):
        _add_domain_constraint(state, domain, constraint["Constraint"])
    add_new(state, domain, {})


def _add_domain_constraint(state: State, domain: Domain, constraint: Node) -> None:
    kind = constraint["contype"]
    if kind == "CONSTR_DEFAULT":
        _set_domain_default(state, domain, constraint["raw_expr"])
    elif kind == "CONSTR_NOTNULL":
        domain.traits[traits.NULLABILITY] = "NOT NULL"
    elif kind == "CONSTR_CHECK":
        checks = domain_checks(domain)
        made_up = (made_up_name(domain.name.name, [], f"check{n or ''}") for n in count())
        name = constraint.get("conname") or next(n for n in made_up if n not in checks)
        if name in checks:
            raise RefusedError("duplicate_object", f"the constraint {name} already exists")
        label = traits.UNVALIDATED_CHECKS if "skip_validation" in constraint else traits.CHECKS
        checks[name] = (label, expression_text(state, constraint["raw_expr"]))
        set_domain_checks(domain, checks)


def _set_domain_default(state: State, domain: Domain, expression: Node | None) -> None:
    default = default_text(state, expression, domain.traits[traits.BASE_TYPE])
    set_trait(domain, traits.DOMAIN_DEFAULT, default)


def domain_checks(domain: Domain) -> dict[str, tuple[Trait, str]]:
    """Return each check's trait and expression, by its name."""
    return {
        name: (label, expression)
        for label, names in domain.check_names.items()
        for name, expression in zip(names, split_list(domain.traits.get(label, "")), strict=False)
    }


def set_domain_checks(domain: Domain, checks: dict[str, tuple[Trait, str]]) -> None:
    for label in _CHECK_TRAITS:
        names = domain.check_names[label] = sorted(n for n in checks if checks[n][0] == label)
        set_trait(domain, label, ", ".join(checks[name][1] for name in names))


def find_domain(state: State, parts: list[str]) -> Domain:
    domain = find_type(state, parts)
    if not isinstance(domain, Domain):
        raise RefusedError("wrong_object_type", f"{qualified(domain.name)} is not a domain")
    return domain


def alter_domain(state: State, statement: Node) -> None:
    parts, action = strings(statement["typeName"]), statement["subtype"]
    if action == "X" and not state.user_type(state.locate("type", parts)):
        raise AlreadyGoneError("undefined_object", f"no script creates the domain {parts[-1]}")
    domain = find_domain(state, parts)
    checks, name = domain_checks(domain), statement.get("name", "")
    if action == "T":
        _set_domain_default(state, domain, statement.get("def"))
    elif action in "NO":
        set_trait(domain, traits.NULLABILITY, when(action == "O", "NOT NULL"))
    elif action == "C":
        _add_domain_constraint(state, domain, statement["def"]["Constraint"])
    elif name in checks:
        _, expression = checks.pop(name)
        set_domain_checks(
            domain, checks | ({name: (traits.CHECKS, expression)} if action == "V" else {})
        )
    elif not statement.get("missing_ok"):
        message = f"no script gives {qualified(domain.name)} a constraint {name}"
        raise RefusedError("undefined_object", message, key_of(domain))
