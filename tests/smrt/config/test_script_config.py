import pytest
from hypothesis import given
from hypothesis import strategies as st

from smrt_diag.connection.config_files import SMRT_CONFIG
from smrt_diag.connection.environment import Environment
from smrt_diag.connection.settings import ConfigError
from smrt_diag.smrt.javascript.evaluator import Script
from smrt_diag.smrt.javascript.syntax import parse
from smrt_diag.smrt.javascript.values import UnknownValueError


def exporting(url, prelude=""):
    return f"{prelude}\nexport default {{ packages: {{ cli: {{ database: {{ url: {url} }} }} }} }};"


SECTION = "{ packages: { cli: { database: { url: 'a.db' } } } }"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("SET", "set")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("UNSET", raising=False)

    def read(text, env_file=None):
        (tmp_path / "smrt.config.ts").write_text(text)
        return SMRT_CONFIG.database(tmp_path, Environment(tmp_path, env_file))

    return read


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (exporting(r"'a\x2e\u0064\u{62}' /* note */,"), "a.db"),
        (exporting("process.env.SET || 'a.db'"), "set"),
        (exporting("process.env.EMPTY || 'a.db'"), "a.db"),
        (exporting("process.env['EMPTY'] ?? 'a.db'"), None),
        (exporting("process.env.UNSET"), None),
        (exporting("process.env.UNSET?.trim() ?? 'a.db'"), "a.db"),
        (exporting("process.env.SET! as string"), "set"),
        (exporting("process.env.SET === 'set' ? 'a.db' : unknown()"), "a.db"),
        (exporting("`${process.env.SET}:${5000 + 432}/` + name", "const name = 'x'"), "set:5432/x"),
        (exporting("UNSET + b", "const { UNSET = 'a.', SET: b } = process.env"), "a.set"),
        (exporting("env.SET", "import { env } from 'node:process'"), "set"),
        (
            exporting("urls[process.env.SET]", "const urls = { set: 'a.db', b: f() } as const"),
            "a.db",
        ),
        (exporting("Db.Main", "enum Db { Main = 'a.db' }"), "a.db"),
        (exporting("encodeURIComponent('a@b')"), "a%40b"),
        (
            exporting(
                "need('SET')",
                "function need(name: string): string { const value = process.env[name];"
                "if (!value) { throw new Error(name) } return value }",
            ),
            "set",
        ),
        (f"module.exports = {SECTION}", "a.db"),
        (f"const config: Config = {SECTION}; export {{ config as default }}", "a.db"),
        (f"import {{ defineConfig }} from 'x'; export default defineConfig({SECTION})", "a.db"),
        (f"export default Object.freeze({SECTION} satisfies Config)", "a.db"),
        (f"const base = {SECTION}; export default {{ ...base, ai: load(), f() {{}} }}", "a.db"),
        (f"export default {{ ...load(), ...{SECTION}, ...(process.env.UNSET && x) }}", "a.db"),
        (f"const c = {SECTION}; c.ai = load(); console.log(c); export default c", "a.db"),
        ("const url = 'a.db'; export default { 'smrt': { ['database']: { url } } }", "a.db"),
        (f"export default {{ smrt: {{ database: {{ url: 'b.db' }} }}, ...{SECTION} }}", "a.db"),
        ("export default { database: { url: 'a' }, cli: { database: { url: 'b' } } }", None),
        ("// nothing yet", None),
    ],
)
def test_the_url_is_worked_out(read, text, url):
    assert read(text).url == url


def test_paths_start_at_the_config_file(read, tmp_path):
    prelude = "import path from 'node:path'; import { fileURLToPath } from 'url'"
    for url in (
        "path.join(__dirname, 'data', 'a.db')",
        "path.resolve('data/a.db')",
        "`${process.cwd()}/data/a.db`",
        "fileURLToPath(new URL('./data/a.db', import.meta.url))",
    ):
        assert read(exporting(url, prelude)).url == str(tmp_path / "data/a.db")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (exporting("await vault.read('Zq7xW2pL')"), 2),
        (exporting("url || 'a.db'", "import { url } from './db'"), 2),
        (exporting("import.meta.env.URL ?? 'a.db'"), 2),
        (exporting("url", "let url = 'a.db'\nif (prod) url = 'b.db'"), 2),
        (exporting("process.env.UNSET", "process.env.UNSET ??= 'a.db'"), 1),
        (exporting("process.env.UNSET", "Object.assign(process.env, load())"), 1),
        (exporting("a", "const a = b, b = a"), 1),
        (exporting("f()", "const f = () => f()"), 1),
        (exporting("[" * 5000 + "'a'" + "][0]" * 5000), 2),
        (exporting("'unclosed"), 2),
        (exporting("a", "const a = 'x'; b = " + "[a," * 20_000 + "]" * 20_000), 1),
        (f"const c = {SECTION}\nc.packages.cli.database.url = x\nexport default c", 2),
        (
            f"const c = {SECTION}\nconst {{ cli }} = c.packages\ncli.database=x\nexport default c",
            3,
        ),
        (f"const c = {SECTION}\npatch(c)\nexport default c", 2),
        (f"module.exports = {SECTION}\nmodule.exports.packages = x", 2),
        (f"export default {{ ...{SECTION},\n...load() }}", 2),
        (f"import base from './base'\nexport default {{ ...{SECTION}, ...base }}", 2),
        (f"\nexport default withDatabase({SECTION})", 2),
        (f"export default () => ({SECTION})", 1),
        ("export { default } from './base'", 1),
    ],
)
def test_what_only_running_would_tell_is_an_error_with_its_line(read, text, line):
    with pytest.raises(ConfigError, match=rf"^smrt\.config\.ts:{line}\b") as caught:
        read(text)
    assert "Zq7xW2pL" not in f"{caught.value} {caught.value.__context__}"


@pytest.mark.parametrize("step", ["a{0} + a{0}", "{{ ...a{0}, ...a{0} }}", "[...a{0}, ...a{0}]"])
def test_a_doubling_value_is_refused(read, step):
    first = {"a": "'x'", "{": "{}", "[": "[1]"}[step[0]]
    lines = [f"const a0 = {first}", *(f"const a{n + 1} = {step.format(n)}" for n in range(28))]
    with pytest.raises(ConfigError, match="steps to work out"):
        read(exporting("a28.url", ";".join(lines)))


def test_a_script_that_takes_too_much_work_to_parse_is_refused(read):
    with pytest.raises(ConfigError, match="too large to parse"):
        read("a<" * 500_000)


def test_an_env_file_that_the_script_loads_by_name_is_not_passed_over(read, tmp_path):
    (tmp_path / ".env.dev").write_text("UNSET=b.db")
    loading = "require('dotenv').config({ path: '.env.dev' })"
    with pytest.raises(ConfigError, match=r"pass --env-file \.env\.dev"):
        read(exporting("process.env.UNSET || 'a.db'", loading))


def test_a_variable_of_an_unread_env_file_is_pointed_out(read, tmp_path):
    (tmp_path / ".env").write_text("UNSET=b.db")
    url = "process.env.UNSET || 'a.db'"
    assert "--env-file" in read(exporting(url)).origin
    with pytest.raises(ConfigError, match=r"pass --env-file \.env"):
        read(exporting(url, "import 'dotenv/config'"))
    config = read(exporting(url, "import 'dotenv/config'"), ".env")
    assert (config.url, config.origin) == ("b.db", "smrt.config.ts, from UNSET in .env")


def test_data_with_stand_ins():
    script = Script(
        parse(b"export default { a: [1, -2.5, f()], b: process.env.A, c: !0, d: null }")
    )
    data = script.to_data(script.default_export(), lambda error: "?")
    assert data == {"a": [1, -2.5, "?"], "b": "?", "c": True, "d": None}


TOKENS = [
    *"{ } [ ] ( ) , : ; ... ? ?. ?? || + - ** === ! = => . ` ${ a b 'x' 1e999 0x1 null".split(),  # noqa: SIM905
    *(
        "const a =",
        "export default",
        "process.env",
        "function a",
        "return",
        "if (a)",
        "as T",
        "new",
    ),
]


@given(st.lists(st.sampled_from(TOKENS), max_size=12))
def test_any_text_gives_a_value_or_a_line(tokens):
    script = Script(parse(f"const b = {{ a }}; export default {' '.join(tokens)}".encode()))
    try:
        script.to_data(script.default_export())
    except UnknownValueError as error:
        assert error.line == 1
