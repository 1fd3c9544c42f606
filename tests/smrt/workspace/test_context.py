import json
import re

import pytest
from markdown_it import MarkdownIt

from smrt_diag import (
    build_context,
    build_package_specialist_context,
    smrt_architecture,
    smrt_review,
)
from tests.support.files import example_project, write_files
from tests.support.project import build, codes_of, commit, git, model, package_json, shop

CUSTOMER_ID = "@foreignKey('Customer') customerId: string = ''"


def review(root, **options):
    answer = build_context("review", root, **options)
    assert answer.ok, answer.diagnostics
    return answer.data


def impacts(root, **options):
    return {impact["table"]: impact for impact in review(root, **options)["schemaImpact"]}


def names(packages):
    return [package["name"] for package in packages]


def test_a_review_names_the_columns_that_a_change_touches(tmp_path):
    commit(shop(tmp_path, {"src/Customer.ts": model("Customer", "email = ''", "credit = 0")}))
    changed = model("Customer", "@field({ indexed: true }) mail = ''", "credit = 0.0")
    data = review(write_files(tmp_path, {"src/Customer.ts": changed}))
    assert data["schemaImpact"] == [
        {
            "table": "customers",
            "status": "changed",
            "comparedWith": "git",
            "files": ["src/Customer.ts"],
            "classes": ["@acme/shop:Customer"],
            "columns": ["mail", "credit"],
            "addedColumns": ["mail"],
            "removedColumns": ["email"],
            "changedColumns": [
                {
                    "name": "credit",
                    "before": "INTEGER NOT NULL DEFAULT 0",
                    "after": "REAL NOT NULL DEFAULT 0",
                }
            ],
            "changedIndexes": ["customers_mail_idx"],
            "sharedWith": [],
            "referencedBy": ["orders.customer_id"],
        }
    ]
    assert "no longer declared: `email`" in data["promptBundle"]["contextMarkdown"]
    assert codes_of(data["reviewHints"]) == ["mcp-surface-review"]


def test_new_deleted_and_moved_models(tmp_path):
    git(commit(shop(tmp_path)), "mv", "src/Customer.ts", "src/Client.ts")
    (tmp_path / "src/Order.ts").unlink()
    write_files(tmp_path, {"src/Note.ts": model("Note", "body = ''")})
    statuses = {table: impact["status"] for table, impact in impacts(tmp_path).items()}
    assert statuses == {"customers": "unchanged", "notes": "added", "orders": "removed"}


def test_a_change_reaches_tables_through_other_files(tmp_path):
    sources = {
        "src/types.ts": "export type Level = 'a' | 'b';",
        "src/Pet.ts": "import type { Level } from './types';\n"
        + model("Pet", "level?: Level", options="{ tableStrategy: 'sti' }"),
        "src/Dog.ts": model("Dog", base="Pet"),
    }
    write_files(commit(shop(tmp_path, sources)), {"src/types.ts": "export type Level = 1 | 2;"})
    assert impacts(tmp_path)["pets"]["changedColumns"] == [
        {"name": "level", "before": "TEXT", "after": "INTEGER"}
    ]
    write_files(commit(tmp_path), {"src/Dog.ts": model("Dog", "breed = ''", base="Pet")})
    pets = impacts(tmp_path)["pets"]
    assert (pets["addedColumns"], pets["sharedWith"]) == (["breed"], ["@acme/shop:Pet"])


def test_a_file_that_does_not_parse_has_not_lost_its_table(tmp_path):
    write_files(commit(shop(tmp_path)), {"src/Customer.ts": "@smrt()\nclass Customer { = "})
    data = review(tmp_path)
    assert {impact["status"] for impact in data["schemaImpact"]} == {"unknown"}
    assert "source_unreadable" in codes_of(data["diagnostics"])


@pytest.mark.parametrize("folder", ["dist", ".cache", "vendor/other"])
def test_a_file_that_is_no_source_of_the_package_touches_no_table(tmp_path, folder):
    files = {f"{folder}/Copy.ts": model("Copy"), "vendor/other/package.json": "{}"}
    write_files(commit(shop(tmp_path, files)), {f"{folder}/Copy.ts": model("Copy", "a = ''")})
    assert impacts(tmp_path) == {}


def test_a_branch_is_compared_with_its_base(tmp_path):
    git(commit(shop(tmp_path)), "switch", "--create", "topic")
    commit(write_files(tmp_path, {"src/Order.ts": model("Order", CUSTOMER_ID)}))
    assert impacts(tmp_path) == {}
    assert impacts(tmp_path, base="main")["orders"]["removedColumns"] == ["total_cents"]


def test_outside_git_the_manifest_is_the_earlier_version(tmp_path):
    named = {"changed_files": [str(tmp_path / "src/Order.ts"), ".\\src\\Order.ts"]}
    orders = impacts(shop(tmp_path), **named)["orders"]
    assert (orders["status"], orders["columns"]) == ("unknown", ["customer_id", "total_cents"])

    write_files(build(tmp_path), {"src/Order.ts": model("Order", CUSTOMER_ID)})
    data = review(tmp_path, **named)
    (orders,) = data["schemaImpact"]
    assert (orders["comparedWith"], orders["removedColumns"]) == ("manifest", ["total_cents"])
    assert codes_of(data["deterministicFindings"]) == ["stale_manifest"]
    assert not build_context("review", tmp_path, changed_files=["../x.ts"]).ok


def test_findings_are_anchored_and_the_mode_picks_the_parts(tmp_path):
    shop(tmp_path, {"AGENTS.md": "See [orders](agents/orders.md).", "agents/orders.md": "@have/x"})
    files = ["package.json", "src/index.ts", "src/util.ts", "agents/orders.md"]
    data = review(tmp_path, changed_files=files, mode="findings")
    assert [(issue["code"], issue["file"]) for issue in data["deterministicFindings"]] == [
        ("agent-expertise-review", "agents/orders.md"),
        ("package-manifest-review", "package.json"),
        ("public-entrypoint-review", "src/index.ts"),
        ("stale-have-namespace", "agents/orders.md"),
    ]
    assert "promptBundle" not in data
    assert "deterministicFindings" not in review(tmp_path, mode="prompt-bundle")


@pytest.fixture
def workspace(tmp_path):
    return write_files(
        tmp_path,
        {
            "package.json": package_json("root", workspaces=["packages/*"]),
            "packages/shop/package.json": package_json(
                "@acme/shop", dependencies={"@happyvertical/sql": "1"}
            ),
            "packages/shop/AGENTS.md": "Shop rules. [a](agents/refunds.md) [b](agents/tax.md)",
            "packages/shop/agents/refunds.md": "Refund rules",
            "packages/shop/agents/tax.md": "Tax rules",
            "packages/shop/src/GiftCard.ts": model("GiftCard", "code = ''"),
            "packages/shop/src/Sale.ts": model("Sale", "@foreignKey('GiftCard') cardId = ''"),
            "packages/shop/src/Sale.test.ts": "",
            "packages/shop/src/routes/+page.svelte": "",
            "packages/shop-ui/package.json": package_json("@acme/shop-ui"),
            "packages/blog/package.json": package_json("@acme/blog"),
            "packages/blog/src/Category.ts": model("Category", "code = ''"),
            "node_modules/@happyvertical/sql/package.json": "{}",
            "node_modules/@happyvertical/pdf/package.json": "{}",
        },
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"idea": "Let people buy gift cards"}, ["@acme/shop"]),
        ({"idea": "Nested categories with a code"}, ["@acme/blog", "@acme/shop"]),
        ({"idea": "Zeppelins"}, ["@acme/shop", "@acme/blog"]),
        ({"package": "BLOG"}, ["@acme/blog"]),
        ({"scope": "sdk"}, []),
    ],
)
def test_selection(workspace, options, expected):
    data = build_context("architecture", workspace, **options).data
    assert names(data["selectedPackages"]) == data["recommendations"]["smrtPackages"] == expected


def test_recommendations_are_facts_about_the_project(workspace):
    data = build_context("architecture", workspace, idea="expiring gift cards").data
    assert data["recommendations"] == {
        "smrtPackages": ["@acme/shop"],
        "sdkPackages": ["@happyvertical/sql"],
        "objectModelSketch": ["@acme/shop:GiftCard (gift_cards)", "@acme/shop:Sale (sales)"],
        "risks": ["GiftCard is referred to by Sale.cardId"],
        "questions": [],
        "notes": [
            "@acme/shop:GiftCard (gift_cards) in packages/shop/src/GiftCard.ts matches by name"
        ],
    }


def test_a_shared_table_is_a_risk_across_packages(tmp_path):
    data = build_context("architecture", example_project(tmp_path), idea="books").data
    assert data["recommendations"]["risks"][0] == (
        "Book shares the table products with Product, GiftCard"
    )


@pytest.mark.parametrize(
    ("detail", "embedded"),
    [("summary", []), ("full", ["Shop", "Refund"]), ("complete", ["Shop", "Refund", "Tax"])],
)
def test_detail_decides_which_docs_are_embedded(workspace, detail, embedded):
    data = review(workspace, changed_files=["packages/shop/src/refunds/pay.ts"], detail=detail)
    assert re.findall(r"(\w+) rules", data["promptBundle"]["contextMarkdown"]) == embedded


def test_free_text_is_scrubbed_and_stays_text(tmp_path):
    text = "```\n# Heading\n<b>x</b> postgres://app:hunter2@db/app"
    odd = "src/[x](y) `<i>`.ts"
    shop(tmp_path, {"AGENTS.md": text, odd: model("Odd", "url = 'postgres://a:hunter2@h/d'")})
    data = review(commit(tmp_path), changed_files=[odd], focus=text, detail="complete")
    assert "hunter2" not in json.dumps(data)
    html = MarkdownIt().render(data["promptBundle"]["contextMarkdown"])
    assert not re.search("<h1>Heading|<b>|<i>|<a ", html)


def test_the_old_names_give_the_same_answer_and_a_notice(tmp_path):
    example_project(tmp_path)
    for alias, task in ((smrt_review, "review"), (smrt_architecture, "architecture")):
        old, new = alias(tmp_path, focus="books"), build_context(task, tmp_path, focus="books")
        assert codes_of(old.diagnostics) == [*codes_of(new.diagnostics), "deprecated_tool_name"]
        assert old.data == new.data | {"diagnostics": old.diagnostics}
        assert names(old.data["selectedPackages"]) == ["@example/catalog"]


def test_the_specialist(workspace):
    data = build_package_specialist_context("shop", workspace / "packages/blog").data
    assert data["selectedPackage"]["name"] == "@acme/shop"
    assert names(data["selectedSdkPackages"]) == ["@happyvertical/sql"]
    assert [file.removeprefix("packages/shop/") for file in data["sourceFiles"]] == [
        *("AGENTS.md", "agents/refunds.md", "agents/tax.md", "package.json", "src/GiftCard.ts"),
        *("src/Sale.test.ts", "src/Sale.ts", "src/routes/+page.svelte"),
    ]
    for query, message in {"nonesuch": "nothing matches", "acme": "could mean"}.items():
        (problem,) = build_package_specialist_context(query, workspace).diagnostics
        assert message in problem["message"]
