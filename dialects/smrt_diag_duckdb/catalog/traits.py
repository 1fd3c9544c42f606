"""The kinds of DuckDB's objects, and their traits."""

from smrt_diag import model
from smrt_diag.model import ObjectKind, Trait

SCHEMA = model.SCHEMA
SEQUENCE = model.SEQUENCE
TRIGGER = model.TRIGGER
VIEW = model.VIEW
TYPE = ObjectKind("type", shares_table_names=True)
MACRO = ObjectKind("macro", is_routine=True)
TABLE_MACRO = ObjectKind("table macro", is_routine=True)

# Types, views and triggers
DEFINITION = Trait("definition")
SECURE = Trait("secure")

# Sequences
INCREMENT = Trait("increment")
MINIMUM = Trait("minimum")
MAXIMUM = Trait("maximum")
CYCLE = Trait("cycle")
START = Trait("start")

# Macros
PARAMETERS = Trait("parameters")
BODY = Trait("body")
