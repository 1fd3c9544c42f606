"""Functions, procedures and aggregates."""

import re

from smrt_diag.model import Name, ObjectKey, SchemaObject
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.boot.binding import Binder, bind_type, no_scope, resolve, value_text
from smrt_diag_postgres.boot.state import RefusedError, State, set_trait, unknown
from smrt_diag_postgres.boot.type_names import format_argument_type
from smrt_diag_postgres.boot.user_types import add_new
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import key_of
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.clauses import NAME_LIST_SETTINGS, present, when, words
from smrt_diag_postgres.syntax.names import qualified, quote, split_list
from smrt_diag_postgres.syntax.parser import (
    Node,
    deparse_sql_body,
    option_name,
    options,
    scalar,
    strings,
)

_MODE_WORDS = {
    "FUNC_PARAM_OUT": "OUT",
    "FUNC_PARAM_INOUT": "INOUT",
    "FUNC_PARAM_VARIADIC": "VARIADIC",
}
_NOT_INPUT = ("FUNC_PARAM_OUT", "FUNC_PARAM_TABLE")
_FLAGS = {
    "strict": (traits.NULL_INPUT, "STRICT"),
    "security": (traits.SECURITY, "SECURITY DEFINER"),
    "leakproof": (traits.LEAKPROOF, "LEAKPROOF"),
}


def argument_type(state: State, type_name: Node) -> str:
    if not type_name.get("pct_type"):
        return format_argument_type(bind_type(state, type_name))
    *table, column = strings(type_name["names"])
    columns = state.columns_of(state.resolve("relation", table)) or {}
    if column not in columns or not columns[column].type:
        raise unknown(f"the type of {'.'.join(table)}.{column} is unknown")
    return clauses.without_modifier(columns[column].type)


def _signature(state: State, nodes: list[Node]) -> tuple[list[Node], str]:
    """Return the parameters, each with its printed type, and the input types."""
    parameters = [node["FunctionParameter"] for node in nodes]
    for parameter in parameters:
        parameter["type"] = argument_type(state, parameter["argType"])
    return parameters, ", ".join(p["type"] for p in parameters if p["mode"] not in _NOT_INPUT)


def _listed(parameters: list[Node]) -> str:
    return ", ".join(
        words(_MODE_WORDS.get(p["mode"]), when("name" in p, quote(p.get("name", ""))), p["type"])
        for p in parameters
    )


def create_routine(state: State, statement: Node) -> None:
    parameters, detail = _signature(state, statement.get("parameters", []))
    arguments = [p for p in parameters if p["mode"] != "FUNC_PARAM_TABLE"]
    defaults = (value_text(state, p["defexpr"], p["type"]) for p in arguments if "defexpr" in p)
    kind = traits.PROCEDURE if statement.get("is_procedure") else traits.FUNCTION
    values = {
        traits.ARGUMENTS: _listed(arguments),
        traits.ARGUMENT_DEFAULTS: ", ".join(defaults),
        traits.RETURNS: when(kind == traits.FUNCTION, _result(state, statement, parameters)),
        traits.LANGUAGE: "sql",
    }
    if body := statement.get("sql_body"):
        Binder(state).visit(body, no_scope())
        values[traits.SQL_BODY] = deparse_sql_body(body)
    name = state.new_name(strings(statement["funcname"]))
    routine = SchemaObject(kind, name, detail, present(values))
    _apply_options(state, routine, statement.get("options", []))
    add_new(state, routine, statement)


def _result(state: State, statement: Node, parameters: list[Node]) -> str:
    if columns := [p for p in parameters if p["mode"] == "FUNC_PARAM_TABLE"]:
        return f"TABLE({_listed(columns)})"
    if result := statement.get("returnType"):
        return words(when(result.get("setof"), "SETOF"), argument_type(state, result))
    outputs = [p["type"] for p in parameters if p["mode"].endswith("OUT")]
    return str(outputs[0]) if len(outputs) == 1 else "record"


def _apply_options(state: State, routine: SchemaObject, definitions: list[Node]) -> None:
    for definition in (node["DefElem"] for node in definitions):
        name, value = definition["defname"], definition.get("arg", {})
        if name in _FLAGS:
            label, word = _FLAGS[name]
            set_trait(routine, label, when(scalar(value) == "true", word))
        elif name == "volatility":
            word = scalar(value).upper()
            set_trait(routine, traits.VOLATILITY, when(word != "VOLATILE", word))
        elif name == "parallel":
            word = scalar(value).upper()
            set_trait(routine, traits.PARALLEL, when(word != "UNSAFE", f"PARALLEL {word}"))
        elif name == "language":
            routine.traits[traits.LANGUAGE] = scalar(value)
        elif name == "as":
            *library, body = strings(value["List"]["items"])
            set_trait(routine, traits.LIBRARY, "".join(library))
            set_trait(routine, traits.BODY, re.sub(r"\r\n?", "\n", body))
        elif name == "set":
            _apply_setting(state, routine, value["VariableSetStmt"])
    if routine.traits.get(traits.LANGUAGE) == "c" and traits.LIBRARY not in routine.traits:
        routine.traits[traits.LIBRARY] = routine.traits.get(traits.BODY, "")
        routine.traits[traits.BODY] = routine.name.name


def _apply_setting(state: State, routine: SchemaObject, setting: Node) -> None:
    settings = clauses.parse_parameters(routine.traits.get(traits.SETTINGS, "").splitlines())
    name, kind = setting.get("name", "").lower(), setting["kind"]
    if kind == "VAR_SET_VALUE":
        items = map(scalar, setting["args"])
        settings[name] = ", ".join(map(quote, items) if name in NAME_LIST_SETTINGS else items)
    elif kind == "VAR_SET_CURRENT":
        # The value was that of whichever session ran the script.
        live = state.live().objects.get(key_of(routine))
        lines = live.traits.get(traits.SETTINGS, "").splitlines() if live else []
        settings[name] = clauses.parse_parameters(lines).get(
            name, ", ".join(map(quote, state.path))
        )
    elif kind == "VAR_RESET_ALL":
        settings.clear()
    else:
        settings.pop(name, None)
    set_trait(routine, traits.SETTINGS, clauses.routine_settings(settings))


def create_aggregate(state: State, statement: Node) -> None:
    given = {name.lower(): value for name, value in options(statement["definition"]).items()}
    name = state.new_name(strings(statement["defnames"]))
    state_type = given.get("stype")
    if statement.get("oldstyle") or not state_type or "TypeName" not in state_type:
        raise unknown("this form of CREATE AGGREGATE is not understood")
    listed, direct_count = statement["args"]
    parameters, detail = _signature(state, listed.get("List", {}).get("items", []))
    if scalar(direct_count) != "-1":
        key = ObjectKey(traits.AGGREGATE, name, detail)
        raise unknown("ordered-set aggregates are not compared", key)
    initial, extra = given.get("initcond"), given.get("finalfunc_extra")
    values = {
        traits.ARGUMENTS: _listed(parameters),
        traits.STATE_TYPE: argument_type(state, state_type["TypeName"]),
        traits.INITIAL_STATE: quote_string(scalar(initial)) if initial else "",
        traits.OPTIONS: when(
            "finalfunc_extra" in given and (not extra or scalar(extra) == "true"), "FINALFUNC_EXTRA"
        ),
    }
    for option, label in traits.AGGREGATE_FUNCTIONS.items():
        if function := given.get(option):
            values[label] = f"{qualified(resolve(state, 'function', option_name(function)))}()"
    add_new(state, SchemaObject(traits.AGGREGATE, name, detail, present(values)), statement)


def find_routine(state: State, reference: Node) -> SchemaObject | None:
    """Return the routine that an ObjectWithArgs names."""
    *schema, name = strings(reference["objname"])
    parameters, detail = _signature(state, reference.get("objfuncargs", []))
    listed = [parameter["type"] for parameter in parameters]
    for home in schema[-1:] or state.path:
        for routine in state.routines.get(Name(home, name), ()):
            if reference.get("args_unspecified") or routine.detail == detail:
                return routine
            if routine.kind == traits.PROCEDURE and _takes(routine, listed):
                return routine
    return None


def _takes(procedure: SchemaObject, types: list[str]) -> bool:
    """A procedure may be named by the types of all its arguments, the OUT ones included."""
    arguments = split_list(procedure.traits.get(traits.ARGUMENTS, ""))
    return len(arguments) == len(types) and all(
        f" {argument}".endswith(f" {text}") for argument, text in zip(arguments, types, strict=True)
    )


def require_routine(state: State, reference: Node) -> SchemaObject:
    if routine := find_routine(state, reference):
        return routine
    name = ".".join(strings(reference["objname"]))
    raise RefusedError("undefined_function", f"no script creates the routine {name}")


def alter_routine(state: State, statement: Node) -> None:
    _apply_options(state, require_routine(state, statement["func"]), statement["actions"])
