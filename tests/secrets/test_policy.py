import random
import string

import pytest

from dagwright.secrets import policy
from dagwright.secrets.policy import is_secret, secrets_in

VALUE = "hunter2-x9"


@pytest.mark.parametrize(
    "name",
    [
        *("DB_PASS", "DSN", "SENTRY_DSN", "PGPASSWORD", "MYSQL_PWD", "apiKey", "X-Api-Key", "GITHUBTOKEN", "dbPass"),
        *("API_TOKENS", "INPUT_TOKEN", "SECRET_ID", "DBT_ENV_SECRET_HOST", "SLACK_WEBHOOK_URL", "password2"),
        *("DB_PASS_PROD", "PGPASS", "MYSQL_PWD_OLD", "passcode", "USER_JWT"),
    ],
)
def test_secret_names(name):
    assert secrets_in(VALUE, name) == {VALUE}


def test_every_name_that_airflow_hides_is_secret():
    masker = pytest.importorskip("airflow.sdk._shared.secrets_masker.secrets_masker")
    names = [form for name in masker.DEFAULT_SENSITIVE_FIELDS for form in (name, f"MY_{name.upper()}_PROD")]
    assert [name for name in names if not is_secret(name, VALUE)] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, VALUE) for name in ("PASSTHROUGH", "BYPASS", "first_pass", "pass_value", "tokenizer", "secretary")),
        *((name, VALUE) for name in ("TOKEN_PATH", "SECRET_NAME", "token_url", "NO_PROXY", "s3_key", "unique_key")),
        ("KEY_COLUMN", "id"),
        ("idempotency_key", "0123456789abcdef0123456789abcdef"),
        ("max_tokens", 4096),
        ("use_proxy", True),
        ("USE_PROXY", "1"),
        ("options", "--password is required, as is Bearer authentication_of_any_kind"),
        ("URL", "abfss://a-container-with-a-long-name-1@account.dfs.core.windows.net/"),
        ("", {"name": "REGION", "value": VALUE}),
        ("API_TOKEN", ""),
        ("PWD", "/home/me"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/key.json"),
        ("S3_KEY", "exports/0123456789abcdef0123456789.csv"),
        ("DATABASE_URL", "postgresql://me@db:5432/shop"),
    ],
)
def test_what_only_sounds_like_a_secret(name, value):
    assert not is_secret(name, value)


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("URL", "postgresql://me:p%40ss-1@db/shop", "p@ss-1"),
        ("ODBC", "Server=db;UID=me;PWD=hunter2;Encrypt=yes", "hunter2"),
        ("SETTINGS", '{"db": [{"password": "hunter2"}]}', "hunter2"),
        ("SAS_URL", "https://a.example/c?sv=1&sig=0123456789abcdefgh", "0123456789abcdefgh"),
        ("KEY_FILE", "-----BEGIN PRIVATE KEY-----\nabcdefghi\n-----END PRIVATE KEY-----", "abcdefghi"),
        ("STRIPE_KEY", "sk_made_0123456789abcdefghijKLM", "sk_made_0123456789abcdefghijKLM"),
        ("Authorization", "Bearer abc.def", "abc.def"),
        ("X-Auth", "Bearer abc.def.0123456789", "abc.def.0123456789"),
        ("REPO", "https://made_0123456789abcdefghij@git.example/shop.git", "made_0123456789abcdefghij"),
        ("command", "load --password hunter2 --fast", "hunter2"),
        ("env", [{"name": "DB_PASS", "value": "hunter2"}], "hunter2"),
        ("", {"credentials": {"pin": 908172}}, "908172"),
    ],
)
def test_a_value_can_give_itself_away(name, value, secret):
    assert secret in secrets_in(value, name)


def test_airflows_setting_adds_names(monkeypatch, request):
    monkeypatch.setattr(policy, "_added_names", set())
    request.addfinalizer(policy.is_secret_name.cache_clear)
    policy.add_secret_names("pin, Magic_Word")
    assert secrets_in('{"MY_MAGIC_WORD": "please"}') == {"please"}


def test_the_quick_look_misses_no_name():
    rng = random.Random(1)
    words = [
        "api",
        "key",
        "pass",
        "pw",
        "pwd",
        "conn",
        "str",
        "dsn",
        "proxies",
        "web",
        "hook",
        "url",
        "ssh",
        "a",
        "jwt",
    ]
    names = (rng.choice(["_", "", "-"]).join(rng.sample(words, rng.randint(1, 3))) for _ in range(5000))
    for name in filter(policy.is_secret_name, names):
        secret = "".join(rng.choices(string.ascii_letters, k=12))
        assert secret in secrets_in(f"failed with {name}={secret} again"), name
