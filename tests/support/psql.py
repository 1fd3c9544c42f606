"""Running a PostgreSQL script as psql does: statement by statement, until the first error."""

import postgast


def statements_of(script):
    return [statement.strip() for statement in postgast.split(script)]


def run_script(database, script):
    with database.connect() as connection:
        for statement in statements_of(script):
            connection.execute(statement)
    return database
