"""Bad input gives a problem, never a traceback or a hang."""

import random
import re

import pytest

from dagwright.language.values.dates import parse_duration, parse_moment
from dagwright.loader.assets import parse_condition
from tests.language.test_problems import FUNCTIONS

RICH_FILE = """
x-shell: &shell {operator: BASH, retries: 1}
default: {default_args: {owner: data, retry_delay: 5m, timeout: 3, start_date: 2026-01-01}, tags: [a]}
d_${{ site.name }}:
  for_each: {site: [{name: east}]}
  timezone: Europe/Berlin
  schedule: {type: assets, value: {or: ['a & b', {uri: c, extra: {n: 1}}]}}
  params: {n: {__type__: datetime.timedelta.total_seconds, __args__: [{__type__: datetime.timedelta, days: 1}]}}
  user_defined_macros: {dump: json.dumps}
  task_groups: [{group_name: g, expand: {item: plan.output}, partial: {k: v}, default_args: {queue: q}}]
  tasks:
    - {task_id: plan, decorator: TASK, python_callable: fn.make, outlets: [x], on_failure_callback: {callback: fn.use}}
    - {<<: *shell, task_id: a, bash_command: 'echo ${{ item }} {{ run_id }}', task_group_name: g}
    - {<<: *shell, task_id: b, expand_kwargs: [{bash_command: x}], dependencies: [g]}
    - {task_id: c, component: fn.use, value: +plan, variables_as_arguments: [{variable: v, attribute: value}]}
"""
ODD_VALUES = ["", "[]", "{}", "[[1]]", "{1: 2}", "[{}]", "[null]", "1", "-1e999", ".nan", "true", "''", "2026-01-01"]
ODD_VALUES += ["'${{'", "'${{ site }}'", "'+g'", "'{{'", '"\\0"', "{__type__: 1}", "{__or__: 1}", "*shell", "9" * 400]


def test_damaged_files_give_problems_in_our_own_words(folder):
    folder.write("fn.py", FUNCTIONS)
    assert folder.problems(RICH_FILE) == []
    rng = random.Random(1)
    words = list(re.finditer(r"\{[^{}]*\}|\[[^\[\]]*\]|'[^']*'|[\w.+/]+", RICH_FILE))
    words += re.finditer(r"(?<=: )[\w.+/]+|(?<=: )\[[^\[\]]*\]", RICH_FILE)
    for _ in range(600):
        word = rng.choice(words)
        text = RICH_FILE[: word.start()] + rng.choice([*ODD_VALUES, rng.choice(words)[0]]) + RICH_FILE[word.end() :]
        for problem in folder.problems(text):
            assert not re.match(r"The DAG '.*' failed with", problem.message), text
            assert problem.describe().startswith(problem.file)


TEAMS_FILES = {
    "dagwright-policy.yml": "operators: [EMPTY, BASH]\ncomponents: [c.yml]\nenv: [T_*]\n"
    "files: [/srv/*]\nlocked: [pool, values.a]",
    "defaults.yml": "environments: {dev: {values: {a: 1}}, prod: {values: {a: 2}, default_args: {pool: p}}}",
    "c.yml": """
inputs: {n: {type: integer, default: 1, choices: [1, 2]}, names: {type: list, description: x}, more: mapping}
default_args: {retries: '${{ inputs.n }}'}
task_groups: [{group_name: g, only_in: [prod]}]
tasks:
  - {task_id: 't${{ x }}', for_each: {x: '${{ inputs.names }}'}, operator: EMPTY, task_group_name: g}
  - {task_id: end, operator: BASH, bash_command: 'echo ${{ inputs.more.k }} ${{ values.a }}', dependencies: [g]}
""",
    "d.yml": """
d:
  values: {names: [a, b], home: '${{ env.T_HOME or "x" }}'}
  only_in: [dev, prod]
  environments: {prod: {tasks: [{task_id: a, retries: 1}], task_groups: {h: {tooltip: x}}, schedule: null}}
  tasks:
    a: {operator: BASH, bash_command: 'echo {{ ds | upper }} ${{ values.home }}', only_in: [prod]}
    c: {component: c.yml, names: '${{ values.names }}', more: {k: v}, n: 2, dependencies: [a], default_args: {queue: q}}
    m: {component: c.yml, partial: {names: [z]}, expand_kwargs: [{more: {k: v}}], dependencies: [c.end]}
""",
}


@pytest.mark.parametrize("rounds", [80, pytest.param(2500, marks=pytest.mark.long)])
def test_damaged_environments_components_and_policies(folder, rounds):
    for name, text in TEAMS_FILES.items():
        folder.write(name, text)
    assert folder.problems() == []
    rng = random.Random(rounds)
    forms = (r"\{[^{}]*\}|\[[^\[\]]*\]|'[^']*'|[\w.+/]+", r"(?<=: )[\w.+/]+|(?<=: )\[[^\[\]]*\]|\w+(?=:)")
    words = [(name, word) for name, text in TEAMS_FILES.items() for form in forms for word in re.finditer(form, text)]
    for _ in range(rounds):
        name, word = rng.choice(words)
        text = word.string[: word.start()] + rng.choice([*ODD_VALUES, *(rng.choice(words)[1][0] for _ in range(8))])
        folder.write(name, text := text + word.string[word.end() :])
        for problem in folder.problems():
            assert not re.match(r"The DAG '.*' failed with", problem.message), text
            assert problem.describe().startswith(problem.file)
        folder.write(name, word.string)


@pytest.mark.parametrize(
    ("parse", "pieces"),
    [
        (parse_condition, ["a", "s3://b/c", "?", "=", "&", "|", "(", ")", " "]),
        (parse_duration, ["1", "0", "9" * 30, ".", ":", "-", " ", ",", "P", "T", "M", "m", "day", "and ", "e", "٣"]),
        (lambda text: parse_moment(text, None), ["2026", "13", "1", "-", "/", "T", ":", "+", " ", "Z", "days", "W"]),
    ],
)
def test_our_parsers_answer_or_raise_value_errors(parse, pieces):
    rng = random.Random(1)
    answers = 0
    for _ in range(5000):
        try:
            parse("".join(rng.choices(pieces, k=rng.randint(0, 8))))
        except ValueError:
            continue
        answers += 1
    assert answers > 10


def test_placeholders_are_replaced_or_reported(folder):
    pieces = ["${{", "}}", " ", "n", "site", ".", ".name", ".0", "$", "{", "}", "-", "é", "${{ n }}", "${{site.name}}"]
    rng = random.Random(1)
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 7))) for _ in range(400)]
    each = "for_each: {n: [7], site: [{name: east}]}"
    lines = [
        f"d{number}: {{{each}, tasks: {{t: {{operator: EMPTY, doc: '{text}'}}}}}}" for number, text in enumerate(texts)
    ]
    refused = {problem.line - 1 for problem in folder.problems("\n".join(lines))}
    dags = folder.load()
    for number, text in enumerate(texts):
        expected = re.sub(r"\$\{\{ *(n|site\.name) *\}\}", lambda found: "7" if found[1] == "n" else "east", text)
        assert (number in refused) == ("${{" in expected), text
        assert number in refused or dags[f"d{number}"].get_task("t").doc == expected
    assert 50 < len(refused) < 350


def test_a_very_long_dependency_is_refused_without_trying_each_of_its_parts(folder, monkeypatch):
    monkeypatch.delattr("dagwright.language.outline.Outline.find")
    problem = folder.problem(f"d: {{tasks: {{t: {{operator: EMPTY, dependencies: [{'a.' * 100_000}a]}}}}}}")
    assert problem.message.startswith("There is no task or group 'a.a.")
