import json
import random
import string
from collections import defaultdict
from dataclasses import asdict
from urllib.parse import quote_plus

import pytest

from dagwright.language.problems import Problem
from dagwright.loader.problem_dag import list_problems
from dagwright.secrets.policy import secrets_in
from dagwright.secrets.redaction import Redactor, with_names
from dagwright.ui.problems import StoredProblem, masked_problem, parse_listing
from dagwright.ui.terminal import as_text

KNOWN = 'pa"ss/wörd'


@pytest.fixture
def redactor():
    return Redactor({KNOWN, "abcdef", "defghi", "overlap-one-two", "one-two-three"})


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("db_password: hunter2 was refused", "db_password: *** was refused"),
        ("password: swordfish", "password: ***"),
        ("login(token=abc1, n=1)", "login(token=***, n=1)"),
        ("{user: me, api-key: 'a, b', port: 1}", "{user: me, api-key: ***, port: 1}"),
        ('{"token": "a\\"b", "n": 1}', '{"token": ***, "n": 1}'),
        ('{"n": 1, "secret": "cut sh', '{"n": 1, "secret": ***'),
        ('{"body": "{\\"password\\": \\"x y\\", \\"n\\": 1}"', '{"body": "{\\"password\\": ***, \\"n\\": 1}"'),
        ("Authorization: Bearer abc\nAccept: */*", "Authorization: ***\nAccept: */*"),
        ("url: https://host/?page=1&access_token=abc&n=2", "url: https://host/?page=1&access_token=***&n=2"),
        ("run --password=abc --fast", "run --password=*** --fast"),
        ("postgresql://me:p@ss@db:5432/shop", "postgresql://me:***@db:5432/shop"),
        (f"as is {KNOWN}, in a URL pa%22ss%2Fw%C3%B6rd", "as is ***, in a URL ***"),
        (json.dumps([KNOWN], ensure_ascii=False) + json.dumps(KNOWN), '["***"]"***"'),
        (f"cut short: {KNOWN[:-1]}", "cut short: ***"),
        ("both overlap-one-two-three", "both ***"),
    ],
)
def test_secrets_are_hidden(redactor, text, masked):
    assert redactor.text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "The data does not fit the job. api_key: Missing required argument; token: Input should be a valid string",
        "The task 'get_token': BashOperator has no such argument",
        "Done. PASS=3 WARN=0, max_tokens=100, KEY_COLUMN=id",
        'token = os.environ["TOKEN"]; login(token=token, secret=read(path))',
        "abcdefine xdefghi",
        "InvalidTokenError: it has expired",
        "nothing matches s3://secret-bucket/tokens: the folder does not exist",
        "http://host:8080/users/me@example.com",
    ],
)
def test_other_text_is_kept(redactor, text):
    assert redactor.text(text) == text


def test_a_secret_is_hidden_at_any_depth_of_json_whole_or_cut_short(redactor):
    rng = random.Random(1)
    for _ in range(300):
        secret = "§" + "".join(rng.choices("§ ,}]'\"\\\n&", k=6)) + "§"
        value = {rng.choice(["password", "API_KEY", "my-token"]): rng.choice([secret, [secret], {"a": secret}])}
        for _ in range(rng.randrange(5)):
            value = rng.choice([[1, value], {rng.choice(string.ascii_letters): value}])
        text = json.dumps(value, ensure_ascii=False)
        assert "§" not in json.dumps(json.loads(redactor.document(text)), ensure_ascii=False)
        assert "§" not in redactor.document(text[: rng.randrange(len(text))])


def test_a_value_beside_its_name_is_hidden(redactor):
    entries = [{"name": "DB_PASS", "value": "x1"}, {"name": "REGION", "value": "eu"}]
    assert [each["value"] for each in redactor.data(entries)] == ["***", "eu"]


def test_a_message_does_not_repeat_the_secret_of_its_line(redactor):
    problem = StoredProblem("d.yml", 3, 11, "'hunter2' is not a number.", "password: hunter2", f"{'':10}^^^^^^^")
    assert masked_problem(problem, redactor) == StoredProblem("d.yml", 3, 11, "'***' is not a number.", "password: ***")


def test_a_variable_is_shown_by_name_and_not_inside_other_words():
    variables = {"STAGE": "prod", "URL": "https://prod.example\n", "PIN": "1234"}
    text = "prod products https://prod.example 1234 912345"
    assert with_names(text, variables) == "$STAGE products $URL $PIN 912345"


@pytest.mark.parametrize("count", [3, 600])
def test_given_secrets_are_found_in_every_spelling(count):
    rng = random.Random(count)
    secrets = [
        f"§{number}" + "".join(rng.choices("ab \"'\\/é\n", k=rng.randint(3, 12))) + "§" for number in range(count)
    ]
    redactor = Redactor(secrets)
    for secret in rng.sample(secrets, 3):
        for spelled in (secret, repr(secret), json.dumps(secret), json.dumps(json.dumps(secret)), quote_plus(secret)):
            assert redactor.known(f"({spelled})").strip("()\"'\\") == "***"
            assert redactor.found_in(f"({spelled})") == {secret}


@pytest.mark.parametrize(
    "piece", ["token=", "key:", "pwd=/", "token: ", "://:", "\\", "bearer ", "--token ", "https://a"]
)
def test_repetitive_text_does_not_hang_the_search(piece):
    text = f"password=hunter2-x {piece * (300_000 // len(piece))} hunter2-x"
    assert "hunter2" not in Redactor(secrets_in(text)).text(text)


def test_a_listing_fits_an_import_error_on_mysql():
    listing = list_problems([Problem("/d.yml", 1, 1, "error", "é" * 2000)] * 200)
    assert (len(listing.encode()) < 60_000, listing.endswith("more.")) == (True, True)


def test_a_listing_reads_back():
    problems = [
        Problem("/dags/a b.yml", 123456, 3, "error", "Two\nlines at 10:20:30: done", "  x: | ^", 1),
        Problem("/elsewhere/c.yml", 1, 1, "error", "No line"),
    ]
    assert parse_listing(f"Traceback:\nProblemsFound: \n{list_problems(problems)}\n", "/dags") == [
        StoredProblem("a b.yml", 123456, 3, "Two\nlines at 10:20:30: done", "  x: | ^", "  ^"),
        StoredProblem("/elsewhere/c.yml", 1, 1, "No line"),
    ]


def test_users_text_cannot_steer_a_terminal():
    problem = StoredProblem("a.yml", 1, 1, "\x1b[2J[bold]gone\r")
    status = defaultdict(list, problems=[asdict(problem)], job_counts={})
    assert "a.yml:1:1: \\x1b[2J[bold]gone\\r" in as_text(status, with_problems=True)
