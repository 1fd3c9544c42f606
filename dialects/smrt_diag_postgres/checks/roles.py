"""Which roles an app can act as, for the checks of grants."""

# Those that can log in here, and those that such a role has to take on with SET ROLE.
ACTORS = """
logins AS (
    SELECT oid, rolname, rolinherit FROM pg_roles
    WHERE rolcanlogin AND NOT rolsuper
      AND has_database_privilege(oid, current_database(), 'CONNECT')
), actors AS MATERIALIZED (
    SELECT oid, rolname FROM logins
    UNION SELECT r.oid, r.rolname
    FROM logins JOIN pg_auth_members m ON m.member = logins.oid JOIN pg_roles r ON r.oid = m.roleid
    WHERE NOT logins.rolinherit AND NOT r.rolsuper
)
"""


def actors_of(grantee: str, condition: str) -> str:
    """Return SQL for the names of the actors `a` that have a role's grants and meet a condition."""
    return f"""ARRAY(
        SELECT a.rolname::text FROM actors a
        WHERE CASE WHEN {grantee} = 0 OR pg_has_role(a.oid, {grantee}, 'USAGE') THEN {condition} END
        ORDER BY 1
    )"""


def role_sql(grantee: str) -> str:
    """Return SQL for how a GRANT names a role, from SQL for its oid."""
    return f"CASE {grantee} WHEN 0 THEN 'PUBLIC' ELSE {grantee}::regrole::text END"
