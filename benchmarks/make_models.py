"""The generated schema as declarative models, with an Alembic project around them."""

_TYPES = {
    "BIGINT": "sa.BigInteger",
    "INTEGER": "sa.Integer",
    "SMALLINT": "sa.SmallInteger",
    "TEXT": "sa.Text",
    "BOOLEAN": "sa.Boolean",
    "DATE": "sa.Date",
    "DOUBLE PRECISION": "sa.Double",
    "TIMESTAMP": "sa.DateTime",
    "TIMESTAMPTZ": "sa.DateTime(timezone=True)",
    "UUID": "sa.Uuid",
    "JSONB": "sa.JSON",
    "BYTEA": "sa.LargeBinary",
}
_HEADER = """import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, mapped_column

class Base(DeclarativeBase):
    pass
"""
ALEMBIC_FILES = {
    "alembic.ini": "[alembic]\nscript_location = alembic\n"
    "prepend_sys_path = .\npath_separator = os",
    "alembic/versions/.keep": "",
    "alembic/env.py": """import sqlalchemy as sa
from alembic import context
from models import Base

with sa.create_engine(context.get_x_argument()[0]).begin() as connection:
    context.configure(connection, target_metadata=Base.metadata, compare_server_default=True)
    context.run_migrations()
""",
}


def models_source(tables):
    return "\n".join([_HEADER, *(line for table in tables for line in _class_lines(table))])


def _class_lines(table):
    yield f"class {table.name.title()}(Base):\n    __tablename__ = {table.name!r}"
    targets = dict(table.foreign_keys)
    for column in table.columns:
        parts = [_TYPES.get(column.type, f"sa.{column.type}")]
        if column.name in targets:
            name = f"fk_{table.name}_{column.name}"
            parts.append(f"sa.ForeignKey('{targets[column.name]}.id', name={name!r})")
        parts.append(f"nullable={not column.not_null}")
        if column.name == "id":
            parts.append("primary_key=True, autoincrement=False")
        if column.default:
            parts.append(f"server_default=sa.text({column.default!r})")
        yield f"    {column.name} = mapped_column({', '.join(parts)})"
    yield "    __table_args__ = ("
    for index in table.indexes:
        parts = [*map(repr, (index.name, *index.columns)), f"unique={index.unique}"]
        if index.where:
            parts += [f"{d}_where=sa.text({index.where!r})" for d in ("postgresql", "sqlite")]
        yield f"        sa.Index({', '.join(parts)}),"
    if table.check:
        yield f"        sa.CheckConstraint({table.check!r}, name='ck_{table.name}_quantity'),"
    yield "    )"
