import pytest
from hypothesis import given
from hypothesis import strategies as st

from smrt_diag.redact import holds_credential, scrub, scrub_data, scrub_error, scrub_sql
from smrt_diag.redact.keys import mask_secret_keys

SECRET = "Zq7xW2pLm9Kd"
LONG = SECRET + "4fT8vB1nC6yH3jR5sG0aE2uI"

SECRET_SHAPES = [
    f"Error: connect postgres://app:{SECRET}@db/shop failed",
    f"postgresql+psycopg://app:a@{SECRET}/x#y@db/shop",
    f"postgres://app:my {SECRET} phrase@db/shop",
    f"redis://:{SECRET}@cache:6379",
    f"https://{SECRET}@git.example.com/repo.git",
    f"https://{LONG}:x-oauth-basic@git.example.com/repo.git",
    f"dial app:{SECRET}@tcp(db:3306)/shop",
    f"libsql://db.example.com?authToken={SECRET}&tls=1",
    f"https://maps.example.com/x?key={SECRET}",
    f"https://s3.example.com/x?X-Amz-Signature={SECRET}&a=1",
    f"https://blob.example.com/x?sv=1&sig={SECRET}",
    f"redirect=x%3Fpassword%3D{SECRET}",
    f"host=db password={SECRET} user=app",
    f"host=db password='two {SECRET}' user=app",
    f"password = {SECRET}",
    f"password=a,{SECRET})x",
    f"Server=db;Password={SECRET};Database=shop",
    f"Driver=x;PWD={{a; {SECRET}}};",
    f"AccountName=a;AccountKey={SECRET}==;",
    f"PGPASSWORD={SECRET} psql",
    f"DB_PASSWORD_STAGING={SECRET}",
    f"sslpassword={SECRET}",
    f"client_secret={SECRET}",
    f"AWS_SECRET_ACCESS_KEY={SECRET}",
    f"OPENAI_KEY={SECRET}",
    f"session={SECRET}; Path=/",
    f"Invalid URL: postgres://app:{SECRET}",
    f"next=postgres%3A%2F%2Fapp%3A{SECRET}%40db",
    f"('password', '{SECRET}')",
    f'{{"name":"password","value":"{SECRET}"}}',
    f'auth=("app", "{SECRET}") tokens: ["{SECRET}"]',
    f"SECRET_KEY_BASE: {SECRET}",
    f'{{"apiKey": "a \\" {SECRET}"}}',
    f'{{\\"password\\":\\"{SECRET}\\"}}',
    f"{{'refresh_token': '{SECRET}'}}",
    f"{{ password: '{SECRET}' }}",
    f"'password' => '{SECRET}'",
    f"password: {SECRET} was refused",
    f"x-api-key:{SECRET}",
    f"the password is {SECRET}",
    f"Incorrect API key provided: {SECRET}.",
    f"<Password>{SECRET}</Password>",
    f"tool --password {SECRET} --verbose",
    f"curl -u app:{SECRET} example.com",
    f"mysql -u root -p{SECRET} shop",
    f"ALTER ROLE app PASSWORD 'it''s{SECRET}'",
    f"CREATE USER a IDENTIFIED BY '{SECRET}'",
    f"Authorization: Bearer {SECRET}",
    f"Authorization: Basic {SECRET}==",
    f'"authorization": "Token {SECRET}"',
    f"sent Bearer {SECRET}",
    f"Cookie: theme=dark; app={SECRET}",
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{SECRET}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN PRIVATE KEY-----\n{SECRET}",
    f"https://hooks.slack.com/services/T0/B0/{SECRET}",
    f"$2b$12${LONG}",
    f"signed with {LONG}",
    f"Command '['psql', '--password', '{SECRET}']' returned 1",
    f"docker login -u app -p {SECRET} registry.example.com",
    f"535 refused: AUTH PLAIN {SECRET}",
    *(
        f"refused {prefix}{SECRET}{SECRET} today"
        for prefix in ("sk-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "npm_")
    ),
]

HARMLESS = [
    'password authentication failed for user "app"',
    "wrong password: check the URL's user name and password",
    "fe_sendauth: no password supplied",
    "NOT NULL constraint failed: users.password",
    "sessions.token: nullable in the database",
    "invalid token: expired",
    "InvalidToken: Signature mismatch",
    "Missing required secret: STRIPE_WEBHOOK_SECRET",
    "the bearer token is missing",
    "Unexpected token '<'",
    "token = NEW.token",
    "max_tokens: 4096",
    "SMTP auth: 535 rejected",
    "postgres://host:port/database",
    "@example/auth:Session",
    "@example/secret:Vault",
    "token:refresh",
    "src/lib/objects/Order.ts:12:3",
    "./data/app.db",
    "../shared/schema.sql",
    "…/app.db",
    "node_modules/@example/catalog/dist/manifest.json",
    "packages/*/src/**/*.ts",
    "/api/v1/orders/[id]",
    "/api/v1/openapi.json",
    "GET /home/feed returned 500",
    "/users/42/orders",
    "https://example.com/home/docs/guide.md",
    "http://localhost:5173/@vite/client",
    "postgres://app@db:5432/shop",
    "postgres://app:***@db:5432/shop",
    "*/5 * * * MON-FRI",
    "America/Argentina/Buenos_Aires",
    "2026-03-01T09:30:00.000Z",
    "job 0b8f6c1e-52a4-4c7b-9d3e-7f1a2b3c4d5e failed",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "V1StGXR8_Z5jdHi6B-myT",
    "20260301093000_AddOAuth2ProviderToUserAccountsTable",
    "pk_order_items_2026_03 and sk_customer_dimension",
    "npm:left-pad@1.3.0",
    "mailto:team@example.com",
    "write sqlite:////PATH or sqlite:./PATH",
    "and/or, 1/2, read/write",
]


@pytest.mark.parametrize("text", SECRET_SHAPES)
@pytest.mark.parametrize("clean", [scrub, scrub_error])
def test_a_secret_goes(clean, text):
    for framed in (text, f"TypeError: ({text})\n    at run"):
        assert SECRET not in clean(framed)
        assert clean(clean(framed)) == clean(framed)


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_stays(text):
    assert scrub(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Error: postgres://u:pw@h/db failed", "Error: postgres://u:***@h/db failed"),
        ('{"a":"redis://u:p@h","b":"x@y"}', '{"a":"redis://u:***@h","b":"x@y"}'),
        ("?password=swordfish&ssl=1", "?password=***&ssl=1"),
        (f"X-Auth-Key: {'0a' * 16}", "X-Auth-Key: ***"),
        ("(password: swordfish)", "(password: ***)"),
        ("at run (/home/ann/shop/src/job.ts:12:3)", "at run (…/job.ts:12:3)"),
        ("at file:///app/dist/job.js:1:2", "at file://…/job.js:1:2"),
        ("sqlite:////srv/shop/app.db", "sqlite://…/app.db"),
        ('File "/opt/my shop/a b/run.py", line 3', 'File "…/run.py", line 3'),
        ("in /Users/Ann Lee/shop/a.ts and src/b.ts", "in …/a.ts and src/b.ts"),
        ("/app/src/routes/(shop)/[id]/+page.ts", "…/+page.ts"),
        ("open '/uploads/2026/photo'", "open '…/photo'"),
        ("cwd is /home/ann", "cwd is …"),
        ("/home/ann/my shop/a.ts", "…/a.ts"),
        (r"D:\a\shop\a.ts", "…/a.ts"),
        ("~/shop/app.db", "…/app.db"),
        (r"C:\Users\Ann Lee\shop\app.db is locked", "…/app.db is locked"),
        (r'"C:\\Users\\ann\\app.db"', '"…/app.db"'),
        (r"\\files\team\app.db", "…/app.db"),
    ],
)
def test_only_the_secret_or_the_folder_goes(text, expected):
    assert scrub(text) == expected


@pytest.mark.parametrize(
    "sql",
    [
        f"url text DEFAULT 'postgres://app:{SECRET}@db/shop'",
        f"SELECT dblink('host=db user=app password={SECRET}', 'SELECT 1')",
        f"SELECT dblink($c$host=db user=app password={SECRET}$c$, q)",
        f"AS 'SELECT dblink(''password={SECRET} host=db'')'",
        f"AS 'ALTER ROLE app PASSWORD ''{SECRET}'''",
        f"OPTIONS (user 'app', password '{SECRET}')",
        f"$$ DECLARE api_key text := '{SECRET}'; BEGIN END $$",
        f"api_token varchar(64) NOT NULL DEFAULT '{SECRET}'",
        f"""'{{"Authorization": "Bearer {SECRET}"}}'::jsonb""",
        f"""'{{"client_secret": "{SECRET}"}}'""",
        f"PERFORM http_get('https://example.com/?token={SECRET}')",
        f"DEFAULT 'sk_live_{SECRET}'",
        f"SELECT 1 -- password: {SECRET}",
        f"SET app.jwt_secret TO '{SECRET}'",
        f"ALTER TABLE t ALTER COLUMN \"api_key\" SET DEFAULT '{SECRET}'::text",
        f"`api_key` nvarchar(40) COLLATE \"C\" DEFAULT('{SECRET}')",
        f"password_hash text DEFAULT crypt('{SECRET}', gen_salt('bf'))",
        f"CHECK ((api_key)::text = '{SECRET}'::text)",
        f"app_key text DEFAULT '{SECRET}'",
    ],
)
def test_a_credential_in_sql_is_found(sql):
    assert holds_credential(sql)
    assert SECRET not in scrub_sql(sql)
    assert not holds_credential(scrub_sql(sql))


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE users (password text NOT NULL, token text DEFAULT '', secret jsonb)",
        "UPDATE s SET token = NEW.token, password=new_password WHERE user=u AND password=p",
        "api_key text NOT NULL DEFAULT ''::text, spend real, model text DEFAULT ''::text",
        "NEW.password := '';NEW.secret:='';",
        "password text DEFAULT NULL::text, role text DEFAULT 'customer'",
        "password text DEFAULT 'disabled', secret text DEFAULT 'NOT_SET', pwd text DEFAULT '!'",
        "season_pass text DEFAULT 'monthly', subscription_key text DEFAULT 'free_tier'",
        "secret text DEFAULT 'whsec_' || encode(gen_random_bytes(24), 'hex')",
        "CHECK (password LIKE '$2b$%' AND api_key ~ '^sk-[A-Za-z0-9]{48}$')",
        "CREATE TYPE g AS ENUM ('refresh_token', 'oauth2_device_code', 'jwt', 'x509_certificate')",
        "auth text DEFAULT 'scram-sha-256', signature text DEFAULT 'hmac-sha256-v1'",
        "UPDATE users SET password = 'redacted', api_key = 'deleted'",
        "EXECUTE FUNCTION audit('password', 'totp_secret_base32')",
        "COMMENT ON COLUMN t.token IS 'Reset token: sha256 of the value'",
        "SELECT '/login?auth=google'",
        "folder text DEFAULT '/var/data'",
        "CHECK (password <> '' AND kind IN ('password', 'magic_link', 'token', 'oauth2'))",
        "CREATE TYPE login AS ENUM ('password', 'api_key', 'saml2_single_sign_on')",
        "token_type text DEFAULT 'Bearer', auth text DEFAULT 'anonymous'",
        "token uuid DEFAULT '00000000-0000-0000-0000-000000000000'",
        "secret text DEFAULT encode(gen_random_bytes(32), 'hex')",
        "EXECUTE format('ALTER ROLE %I PASSWORD %L', name, pw)",
        "dblink('host=db password=' || current_setting('app.password'), q)",
        "format('postgres://%s:%s@%s', a, b, c)",
        "'Bearer ' || token",
        "CREATE TABLE bonds (\"Bearer Name\" text, plan text DEFAULT 'Basic Monthly')",
        "RAISE EXCEPTION 'invalid password: too short'",
        "RAISE EXCEPTION 'wrong password ' USING HINT = 'try again'",
        "COMMENT ON COLUMN u.password IS 'The password: hashed with bcrypt'",
        "alphabet text DEFAULT '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'",
        'CREATE INDEX "sk_orders2026archive" ON t (a); ALTER TABLE t ADD "pk_test_results" int',
        "CONSTRAINT pk_test_results PRIMARY KEY (id)",
        "SELECT nextval('pk_test_results_seq')",
        "CHECK (email ~ '^[^@]+@[^@]+$' AND url ~ '^https?://[^:@]+:[0-9]+@?')",
    ],
)
def test_ordinary_sql_is_left_alone(sql):
    assert not holds_credential(sql)
    assert scrub_sql(sql) == sql


def test_a_plain_word_is_a_credential_only_under_a_sure_label():
    assert holds_credential("password text DEFAULT 'swordfish'")
    assert not holds_credential("boarding_pass text DEFAULT 'swordfish'")


def test_data_is_scrubbed_except_under_verbatim_keys():
    data = {"a": [{"note": "token=abc", "sql": "token=abc"}, 1, None], "b": ("pwd=x",)}
    expected = {"a": [{"note": "token=***", "sql": "token=abc"}, 1, None], "b": ["pwd=***"]}
    assert scrub_data(data, ["sql"]) == expected


def test_a_value_is_masked_by_its_key():
    secret = {"key": "0a" * 16, "jwt": "a", "accesskey": "a", "webhookUrl": "a", "pepper": "a"}
    harmless = {"key": "orders", "primaryKey": "id", "maxTokens": 5, "license": "MIT"}
    assert mask_secret_keys([secret, harmless]) == [dict.fromkeys(secret, "***"), harmless]


PIECES = [
    *"password token Bearer Authorization secret :// postgres https /home/ ann C:\\ key".split(),  # noqa: SIM905
    *"=:@/\\'\"(),; \n&?*…",
    *(SECRET, "sk-", "Key (a)=(", "select a from ", "value ", ".ts", "42", "--", "$$"),
]
fragments = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@given(fragments | st.text())
def test_scrubbing_twice_changes_nothing(text):
    for clean in (scrub, scrub_error, scrub_sql):
        assert clean(clean(text)) == clean(text)


@given(st.text(st.characters(exclude_categories=["Z", "C"], exclude_characters="@"), max_size=9))
def test_a_url_password_goes_whatever_else_it_holds(noise):
    assert SECRET not in scrub(f"failed: postgres://app:x{noise}{SECRET}@db/shop")
