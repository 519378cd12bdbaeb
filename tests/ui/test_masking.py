import json
import random
import string

import pytest

from dagwright.build.problem_dag import list_problems
from dagwright.source.problems import Problem
from dagwright.ui import masking
from dagwright.ui.problems import StoredProblem, masked_problem, parse_listing
from dagwright.ui.terminal import Overview, as_text

KNOWN = 'pa"ss/wörd'


@pytest.fixture
def masker(monkeypatch):
    monkeypatch.setattr(masking, "known_secrets", lambda: {KNOWN, "abcdef", "defghi"})
    return masking.Masker()


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("  db_password: two words", "  db_password: ***"),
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
        ("overlapping abcdefghi", "overlapping ***"),
    ],
)
def test_secrets_are_hidden(masker, text, masked):
    assert masker.text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "InvalidTokenError: it has expired",
        "nothing matches s3://secret-bucket/tokens: the folder does not exist",
        "http://host:8080/users/me@example.com",
    ],
)
def test_other_text_is_kept(masker, text):
    assert masker.text(text) == text


def test_a_secret_is_hidden_at_any_depth_of_json_whole_or_cut_short(masker):
    rng = random.Random(1)
    for _ in range(300):
        secret = "§" + "".join(rng.choices("§ ,}]'\"\\\n&", k=6)) + "§"
        value = {rng.choice(["password", "API_KEY", "my-token"]): rng.choice([secret, [secret], {"a": secret}])}
        for _ in range(rng.randrange(5)):
            value = rng.choice([[1, value], {rng.choice(string.ascii_letters): value}])
        text = json.dumps(value, ensure_ascii=False)
        assert "§" not in json.dumps(json.loads(masker.document(text)), ensure_ascii=False)
        assert "§" not in masker.document(text[: rng.randrange(len(text))])


def test_a_message_does_not_repeat_the_secret_of_its_line(masker):
    problem = StoredProblem("d.yml", 3, 11, "'hunter2' is not a number.", "password: hunter2", f"{'':10}^^^^^^^")
    assert masked_problem(problem, masker) == StoredProblem("d.yml", 3, 11, "'***' is not a number.", "password: ***")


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
    assert "a.yml:1:1: \\x1b[2J[bold]gone\\r" in as_text(Overview([], [], {}, [], [problem], ""), with_problems=True)
