"""The kinds of PostgreSQL objects, the labels of their traits, and which traits hold SQL."""

from typing import Final, Literal

# Kinds. A schema, extension or event trigger is named Name("", name), and a cast
# Name("", "(source AS target)"). A trigger, policy or rule is named in its table's schema, with
# the table's name as detail. A routine's or operator's detail is its input types.
SCHEMA = "schema"
EXTENSION = "extension"
COLLATION = "collation"
ENUM = "enum"
DOMAIN = "domain"
COMPOSITE = "composite type"
RANGE = "range type"
SEQUENCE = "sequence"
FUNCTION = "function"
PROCEDURE = "procedure"
AGGREGATE = "aggregate"
VIEW = "view"
MATERIALIZED_VIEW = "materialized view"
TRIGGER = "trigger"
POLICY = "policy"
RULE = "rule"
EVENT_TRIGGER = "event trigger"
CAST = "cast"
OPERATOR = "operator"
DICTIONARY: Final = "text search dictionary"
CONFIGURATION: Final = "text search configuration"

TYPE_KINDS = (ENUM, DOMAIN, COMPOSITE, RANGE)
ROUTINE_KINDS = (FUNCTION, PROCEDURE, AGGREGATE)
VIEW_KINDS = (VIEW, MATERIALIZED_VIEW)
TABLE_PART_KINDS = (TRIGGER, POLICY, RULE)
# An index on a materialized view is an object too, with the view's name as detail.
VIEW_INDEX = "index"

# Tables
PARTITION_KEY = "partition key"
PARTITION_OF = "partition of"
PARTITION_BOUND = "partition bound"
INHERITS = "inherits"
PERSISTENCE = "persistence"
ROW_SECURITY = "row security"
OWNER_ROW_SECURITY = "row security for the owner"
REPLICA_IDENTITY = "replica identity"
SERVER = "foreign server"
INHERITED_NOT_NULL = "NOT NULL on inherited columns"
INHERITED_DEFAULT = "default of inherited column "  # followed by the column's name

# Types, casts, sequences, collations, extensions and text search
LABELS = "labels"
BASE_TYPE = "base type"
COLLATE = "collate"
NULLABILITY = "nullability"
DOMAIN_DEFAULT = "domain default"
CHECKS = "checks"
UNVALIDATED_CHECKS = "unvalidated checks"
ATTRIBUTES = "attributes"
OPTIONS = "options"
IN_SCHEMA = "schema"
VERSION = "version"
TEMPLATE = "template"
MAPPING = "mapping"
CONVERSION = "conversion"
OWNED_BY = "owned by"

# Routines
ARGUMENTS = "arguments"
ARGUMENT_DEFAULTS = "argument defaults"
RETURNS = "returns"
LANGUAGE = "language"
BODY = "body"
SQL_BODY = "SQL body"
LIBRARY = "library"
SETTINGS = "settings"
STATE_TYPE = "state type"
INITIAL_STATE = "initial state"
VOLATILITY = "volatility"
NULL_INPUT = "null input"
SECURITY = "security"
LEAKPROOF = "leakproof"
PARALLEL = "parallel"
# The functions of an aggregate, each as a call without arguments, by their option's name.
AGGREGATE_FUNCTIONS = {
    "sfunc": "state function",
    "finalfunc": "final function",
    "combinefunc": "combine function",
}

# Views, their indexes, triggers, policies and rules
QUERY = "query"
INDEX_DEFINITION = "index definition"
VALIDITY = "validity"
EVENTS = "events"
LEVEL = "level"
CONSTRAINT = "constraint"
TRANSITION_TABLES = "transition tables"
CONDITION = "condition"
CALLS = "calls"
STATE = "state"
COMMAND = "command"
MODE = "mode"
ROLES = "roles"
USING = "using"
WITH_CHECK = "with check"
RULE_DEFINITION = "rule definition"

# Traits that need not wait for what they name, and are not rewritten when that is renamed.
OPAQUE = (BODY, LIBRARY, SETTINGS, LABELS, VERSION, OWNED_BY)

Form = Literal[
    "query",  # a SELECT
    "row condition",  # an expression over the columns of `table`; it may hold subqueries
    "trigger condition",  # an expression over new.column and old.column
    "domain default",  # an expression of the BASE_TYPE
    "domain checks",  # comma-separated expressions over VALUE, in no particular order
    "column default",  # an expression of the type of the column that the label names, or NULL
    "partition key",  # what follows PARTITION BY
    "partition bound",  # FOR VALUES ..., or DEFAULT
    "argument defaults",  # comma-separated expressions for the last input types of the detail
    "source",  # a routine's body in its LANGUAGE, with LF line ends
    "SQL body",  # RETURN ..., or BEGIN ATOMIC ... END
    "index",  # what follows the view's name in CREATE INDEX
    "statement",  # a whole CREATE statement
]

_FORMS: dict[str, Form] = {
    QUERY: "query",
    USING: "row condition",
    WITH_CHECK: "row condition",
    CONDITION: "trigger condition",
    DOMAIN_DEFAULT: "domain default",
    CHECKS: "domain checks",
    UNVALIDATED_CHECKS: "domain checks",
    PARTITION_KEY: "partition key",
    PARTITION_BOUND: "partition bound",
    ARGUMENT_DEFAULTS: "argument defaults",
    BODY: "source",
    SQL_BODY: "SQL body",
    INDEX_DEFINITION: "index",
    RULE_DEFINITION: "statement",
}


def form_of(label: str) -> Form | None:
    """Return the form of a trait's SQL, or None if differing texts always differ in meaning."""
    return "column default" if label.startswith(INHERITED_DEFAULT) else _FORMS.get(label)
