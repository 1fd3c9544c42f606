import pytest

from smrt_diag import review_smrt_project
from tests.support.files import write_files
from tests.support.project import build, codes_of, package_json, shop

SQL = "@happyvertical/sql"


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.ts", f"\nimport type {{ Db }} from '{SQL}/types';", 2),
        ("a.ts", f'export * from "{SQL}"', 1),
        ("a.mjs", f"await import('{SQL}')", 1),
        ("a.cjs", f"const sql = require('{SQL}')", 1),
        ("a.tsx", f"const a = <p>it's</p>;\nimport '{SQL}'", 2),
        ("a.svelte", f"<p>x</p>\n<script lang=\"ts\">\nimport a from '{SQL}';\n</script>", 3),
        ("a.ts", f"// import a from '{SQL}'\nlog(\"import a from '{SQL}'\", f('{SQL}'))", None),
        ("a.test.ts", f"import a from '{SQL}'", None),
    ],
)
def test_undeclared_imports(tmp_path, name, text, line):
    findings = review_smrt_project(build(shop(tmp_path, {name: text}))).data["findings"]
    found = [
        (one["severity"], e["filePath"], e["line"]) for one in findings for e in one["evidence"]
    ]
    assert found == ([("medium", name, line)] if line else [])


def test_each_package_answers_for_its_own_imports(tmp_path):
    files = {
        "package.json": package_json("root", devDependencies={SQL: "1"}),
        "a.ts": f"import '{SQL}'",
        "apps/web/package.json": package_json("web"),
        "apps/web/a.ts": "import '@happyvertical/smrt-core'",
    }
    data = review_smrt_project.call({"rootDir": str(write_files(tmp_path, files))}).data
    missing = {one["path"]: one["missingHappyVerticalDependencies"] for one in data["packages"]}
    assert missing == {".": [], "apps/web": ["@happyvertical/smrt-core"]}
    assert data["summary"] == {"high": 1, "medium": 0, "low": 0}


def test_manifest_findings_in_pages_with_a_summary_of_all(tmp_path):
    shop(tmp_path, {"make.js": "writeFileSync('manifest.json', JSON.stringify({ objects }))"})
    first = review_smrt_project(tmp_path, max_findings=1, include_source_evidence=False).data
    second = review_smrt_project(tmp_path, cursor=first["nextCursor"]).data
    assert codes_of(first["findings"]) == ["custom-object-manifest-generation"]
    assert codes_of(second["findings"]) == ["missing-generated-manifest-artifact"]
    assert first["summary"] == {"high": 1, "medium": 0, "low": 1}
    assert "evidence" not in first["findings"][0]


def test_a_broken_package_json_is_not_taken_for_an_empty_one(tmp_path):
    answer = review_smrt_project(
        write_files(tmp_path, {"package.json": "{", "a.ts": f"import '{SQL}'"})
    )
    assert answer.data["findings"] == []
    assert "imports are not checked" in answer.diagnostics[-1]["message"]
