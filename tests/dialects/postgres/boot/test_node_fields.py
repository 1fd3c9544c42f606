"""The emulator fails closed: no field of a parse node that it handles goes unnoticed.

The histories are run on trees that record which fields are asked for, and the parser's own
description of its nodes says which there are. A newer parser's new field fails here.
"""

from collections import defaultdict

from postgast import pg_query_pb2

from smrt_diag.dialect import Limits
from smrt_diag.model import Schema, Script
from smrt_diag_postgres import dialect
from smrt_diag_postgres.boot import runner
from tests.support.files import FIXTURES

NODES = pg_query_pb2.DESCRIPTOR.message_types_by_name
RUNNERS_OWN = "DefineStmt DoStmt TransactionStmt VariableSetStmt CreateSchemaStmt"
# Expressions and queries are not here: they are printed whole, whatever fields they have.
CLAUSES = """
    AlterTableCmd ATAlterConstraint ColumnDef Constraint DefElem FunctionParameter IndexElem
    IntoClause ObjectWithArgs PartitionBoundSpec PartitionCmd PartitionElem PartitionSpec RangeVar
    ReplicaIdentityStmt RoleSpec TableLikeClause TriggerTransition TypeName
"""
IGNORED = {}
MORE_STATEMENTS = ""


class RecordingNode(dict):
    def __init__(self, fields, asked):
        super().__init__(fields)
        self.asked = asked

    def __getitem__(self, field):
        self.asked.add(field)
        return super().__getitem__(field)

    def __contains__(self, field):
        self.asked.add(field)
        return super().__contains__(field)

    def get(self, field, default=None):
        self.asked.add(field)
        return super().get(field, default)

    def pop(self, field, *default):
        self.asked.add(field)
        return super().pop(field, *default)


def recording(value, node, asked):
    """Return a copy of a tree that adds each field that is asked for to `asked[its node]`."""
    if isinstance(value, list):
        return [recording(item, node, asked) for item in value]
    if not isinstance(value, dict):
        return value
    types = {field.json_name: field.message_type for field in node.fields}
    fields = {name: recording(item, types[name], asked) for name, item in value.items()}
    return RecordingNode(fields, asked[node.name])


def test_each_field_is_read_or_listed_as_ignored(monkeypatch):
    asked = defaultdict(set)
    read_statements = runner.read_statements

    def read_recording(script):
        for statement in read_statements(script):
            yield statement._replace(tree=recording(statement.tree, NODES["Node"], asked))

    monkeypatch.setattr(runner, "read_statements", read_recording)
    histories = (FIXTURES / "postgres-histories").glob("*.sql")
    for sql in [MORE_STATEMENTS, *(path.read_text(encoding="utf-8") for path in histories)]:
        dialect.boot([Script("s", sql)], lambda: Schema("public"), Limits())

    ignored = {field for fields in IGNORED.values() for field in fields.split()}
    handled = [kind for kind in runner._HANDLERS if kind in NODES]
    unnoticed = [
        f"{kind}.{field.json_name}"
        for kind in [*handled, *RUNNERS_OWN.split(), *CLAUSES.split()]
        for field in NODES[kind].fields
        if field.json_name not in asked[kind] and field.json_name != "location"
    ]
    assert [field for field in unnoticed if field not in ignored] == []
