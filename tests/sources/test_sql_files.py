import pytest

from smrt_diag.errors import DiagError
from smrt_diag.sources.sql_files import load_sql
from tests.support.files import write_files


def load(tmp_path, files):
    return load_sql(write_files(tmp_path / "m", files), tmp_path)


@pytest.mark.parametrize(
    ("applied", "skipped"),
    [
        (["1.sql", "2_b.sql", "10_a.SQL"], [".hidden.sql", "README.md"]),
        (["1_a.up.sql", "2_scale_down.sql"], ["1_a.down.sql", "1_a.rollback.sql"]),
        (["1_a_up.sql", "2.do.b.sql"], ["1_a_down.sql", "2.undo.b.sql"]),
        (["2_a/up.sql", "10_b/migration.sql"], ["2_a/down.sql", "revert/a.sql"]),
        (["V1__a.sql", "V1.1__b.sql", "V1_2__c.sql", "V10__d.sql", "R__v.sql"], ["U1__a.sql"]),
        (["20240101120000_a/migration.sql", "20240102_b/migration.sql"], ["migration_lock.toml"]),
        (["1_init.sql", "2_server.down_time.sql", "3_undo_rename.sql"], []),
        (["1_a.sql", "1.1_b.psql", "2_c.ddl"], ["1_a_down.sql", "1_a_rollback.sql"]),
        (["20160815133237_a/up.sql", "2017-08-31-230457_b/up.sql"], []),
        (["z/V1__a.sql", "a/V2__b.sql", "z/V3__c.sql", "a/R__v.sql"], []),
        (["B5__start.sql", "V6__b.sql"], ["B2__old.sql", "V1__a.sql", "V5__a.sql"]),
    ],
)
def test_order_and_down_files(tmp_path, applied, skipped):
    source = load(tmp_path, dict.fromkeys(sorted(applied + skipped), ""))
    assert [script.label for script in source.ddl] == [f"m/{name}" for name in applied]


@pytest.mark.parametrize(
    ("up", "down"),
    [
        ("-- migrate:up", "-- migrate:down"),
        ("-- migrate:up transaction:false", "--migrate:down transaction:false"),
        ("-- +goose Up", "-- +goose Down"),
        ("-- +migrate Up", "-- +migrate Down"),
        ("-- Up Migration", "-- Down Migration"),
        ("", "---- create above / drop below ----"),
        ("-- // Add a table", "-- //@UNDO"),
    ],
)
def test_down_sections_are_left_out(tmp_path, up, down):
    (script,) = load(tmp_path, {"1.sql": f"{up}\nKEPT;\n{down}\nGONE;\n"}).ddl
    assert script.sql == f"{up}\nKEPT;\n"


@pytest.mark.parametrize("source", ["m", "m/deploy"])
def test_sqitch_changes_apply_in_the_order_of_the_plan(tmp_path, source):
    entries = ("users", "flips [users]", "@v1", "acl", "flips [flips@v1]")
    plan = "%project=p\n\n" + "".join(
        f"{e} 2024-01-01T00:00:00Z A <a@b.c> # Why\n" for e in entries
    )
    scripts = [f"deploy/{name}.sql" for name in ("users", "flips@v1", "acl", "flips")]
    write_files(tmp_path / "m", {"sqitch.plan": plan, **dict.fromkeys(scripts, "")})
    labels = [script.label for script in load_sql(tmp_path / source, tmp_path).ddl]
    assert labels == [f"m/{name}" for name in scripts]


def test_a_linked_folder_is_read_once(tmp_path):
    write_files(tmp_path, {"m/1.sql": "", "shared/2.sql": ""})
    (tmp_path / "m/more").symlink_to("../shared")
    (tmp_path / "shared/back").symlink_to("../m")
    assert [script.label for script in load(tmp_path, {}).ddl] == ["m/1.sql", "m/more/2.sql"]


def test_lines_keep_their_numbers_after_a_down_section(tmp_path):
    (script,) = load(tmp_path, {"1.sql": "-- migrate:down\nGONE;\n-- migrate:up\nKEPT;"}).ddl
    assert script.sql.split("\n") == ["", "", "-- migrate:up", "KEPT;"]


def test_a_migration_in_code_is_unchecked(tmp_path):
    source = load(tmp_path, {"1.sql": "", "2_backfill.go": "", "helpers.go": ""})
    assert [gap.object for gap in source.unchecked] == ["m/2_backfill.go"]


def test_windows_files(tmp_path):
    (tmp_path / "s.sql").write_bytes("\ufeffa;\r\nb;".encode())
    assert load_sql(tmp_path / "s.sql", tmp_path).ddl[0].sql == "a;\nb;"
    (tmp_path / "s.sql").write_bytes("é;".encode("cp1252"))
    with pytest.raises(DiagError, match=r"s\.sql:1 is not UTF-8"):
        load_sql(tmp_path / "s.sql", tmp_path)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "s.sql").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(DiagError, match="limit of 256 MiB"):
        load_sql(tmp_path / "s.sql", tmp_path)


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(DiagError, match=r"no \.sql file"):
        load(tmp_path, {"notes.txt": ""})
