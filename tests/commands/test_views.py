"""graph, explain and schema."""

import json
import random
import re
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from dagwright.views.graph import Box, draw_mermaid, draw_text
from dagwright.views.svg import draw_svg

DIAMOND = """
    d:
      task_groups: {end: {dependencies: [left, right]}}
      tasks:
        start: {operator: EMPTY}
        left: {operator: EMPTY, dependencies: [start]}
        right: {operator: BASH, expand: {bash_command: [a]}, dependencies: [start]}
        join: {operator: EMPTY, task_group_name: end}
"""


def test_graph_as_text_and_mermaid(folder, call):
    folder.write("d.yml", DIAMOND)
    assert call("graph", "dags/d.yml").stdout.splitlines() == [
        "○    start     EmptyOperator",
        "├─●  left      EmptyOperator",
        "● │  right     BashOperator, mapped",
        "●─╯  end.join  EmptyOperator",
    ]
    assert call("graph", "dags/d.yml", "--format", "mermaid").stdout.splitlines()[4:] == [
        '  subgraph g0t3["end"]',
        '    t3["join<br><small>EmptyOperator</small>"]',
        "  end",
        *(f"  t{a} --> t{b}" for a, b in ("01", "02", "13", "23")),
    ]


def test_graph_of_a_bad_dag_gives_its_problems(folder, call):
    folder.write("d.yml", DIAMOND.replace("[start]", "[strat]"))
    result = call("graph", "dags/d.yml")
    assert (result.exit_code, result.stdout, "Did you mean 'start'" in result.stderr) == (1, "", True)
    folder.write("d.yml", DIAMOND)
    assert call("graph", "dags/d.yml", "--dag", "dd").exit_code == 2


def random_boxes(rng):
    boxes = []
    for number in range(rng.randint(0, 25)):
        parents = rng.sample(boxes, min(number, rng.randint(0, 3)))
        boxes.append(Box(f"t{number}", "<b>&", [], [parent.task_id for parent in parents], []))
        for parent in parents:
            parent.downstream.append(f"t{number}")
    return boxes


def test_the_lines_of_a_text_graph_can_be_followed_back_to_the_edges():
    rng = random.Random(1)
    for _ in range(200):
        boxes = random_boxes(rng)
        above = {}
        for box, row in zip(boxes, draw_text(boxes).splitlines(), strict=True):
            marks = row[: row.index("t")][::2]
            own = max(marks.find("●"), marks.find("○"))
            read = {above[lane] for lane, mark in enumerate(marks) if mark in "├┼┤╰┴╯"}
            assert read <= set(box.upstream) <= read | {above.get(own)}
            above[own] = box.task_id


def test_an_svg_has_every_task_and_edge_and_no_overlap():
    rng = random.Random(2)
    for _ in range(100):
        boxes = random_boxes(rng)
        svg = ElementTree.fromstring(draw_svg(boxes, "<script>"))
        places = sorted((float(each.get("x")), float(each.get("y"))) for each in svg.findall("*[@class='task']"))
        assert len(places) == len(boxes)
        assert len(svg.findall("*[@class='edge']")) == sum(len(box.upstream) for box in boxes)
        assert all(a[0] != b[0] or b[1] - a[1] >= 46 for a, b in zip(places, places[1:], strict=False))  # noqa: RUF007


def test_explain_names_the_line_that_won(folder, call, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter22")
    monkeypatch.setenv("STAGE", "prod")
    folder.write("defaults.yml", "tags: [all]\ndefault_args:\n  owner: top\n  retries: 1\n  poke_interval: 5")
    folder.write("team/defaults.yml", "tags: [team]")
    folder.write(
        "team/d.yml",
        """
        default:
          default_args: {retries: 2}
        d:
          task_groups:
            g: {default_args: {queue: slow}}
          tasks:
            t:
              operator: BASH
              task_group_name: g
              bash_command: "true"
              env: {KEY: $API_TOKEN, STAGE: $STAGE}
        """,
    )
    origins = json.loads(call("explain", "dags/team/d.yml", "--format", "json").stdout)
    of_task = {each["key"]: (each["value"], each["file"], each["line"]) for each in origins if each["name"] == "g.t"}
    assert of_task["owner"] == ("top", "dags/defaults.yml", 3)
    assert of_task["retries"] == (2, "dags/team/d.yml", 2)
    assert of_task["queue"] == ("slow", "dags/team/d.yml", 5)
    assert (of_task["env.KEY"][0], of_task["env.STAGE"][0], "poke_interval" in of_task) == (
        "$API_TOKEN",
        "$STAGE",
        False,
    )
    assert [each["file"] for each in origins if each["key"] == "tags"] == [
        "dags/defaults.yml",
        "dags/team/defaults.yml",
    ]
    assert call("explain", "dags/team/d.yml", "--task", "t").stdout.startswith("task g.t\n  operator: ")


def test_explain_tells_text_from_numbers_and_shows_variables_by_name(folder, call, monkeypatch):
    monkeypatch.setenv("SHOP", "open sesame")
    monkeypatch.setenv("CODE", "abc")
    folder.write("defaults.yml", "for_each: {each: [$SHOP]}")
    folder.write(
        "d.yml",
        """
        d:
          params:
            text: "1"
            number: 1
            version: 1.10
            same: open sesame
            inside: x${CODE}y
            repeated: at ${{ each }}
            joined: {__join__: [a, $SHOP]}
            listed: [{$SHOP: $SHOP}]
          tasks: {t: {operator: EMPTY}}
        """,
    )

    def values(*options):
        return re.findall(r"params\.\w+: (.*?) +dags/", call("explain", "dags/d.yml", *options).stdout)

    assert values()[:4] == ['"1"', "1", "1.10", "open sesame"]
    assert values()[4:] == ['"x${CODE}y"', '"at $SHOP"', '"a$SHOP"', '[{"$SHOP": "$SHOP"}]']
    assert values("--reveal")[4:6] == ['"xabcy"', '"at open sesame"']


@pytest.mark.parametrize("draw", [draw_text, draw_mermaid, lambda boxes: draw_svg(boxes, "d")])
def test_a_long_chain_is_drawn_in_proportion(draw):
    def size(length):
        ids = [f"t{number:05}" for number in range(length)]
        return len(draw([Box(each, "k", [], ids[:n][-1:], ids[n + 1 : n + 2]) for n, each in enumerate(ids)]))

    assert size(3000) < 12 * size(300)


@pytest.mark.parametrize(
    "task",
    [
        "{operator: BASH, bash_comand: x}",
        "{operator: BASH, retries: many}",
        "{operator: EMPTY, trigger_rule: sometimes}",
        "{component: parts.audit, tabel: x}",
        "{dbt: shop, tests: often}",
        "{offload: job, tiemout: 1}",
    ],
)
def test_the_schema_knows_the_projects_operators_and_components(folder, call, task):
    folder.write("parts.py", 'def audit(table: str):\n    """Counts.\n\n    :param table: What to count.\n    """')
    file = folder.write("d.yml", f"d:\n  tasks:\n    t: {task}")
    text = call("schema", "dags").stdout
    jsonschema.Draft7Validator.check_schema(schema := json.loads(text))
    assert not jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(file.read_text()))
    assert ("What to count." in text) == ("component" in task)
    assert "time zone" in schema["definitions"]["dag"]["properties"]["timezone"]["description"]


def test_explain_masks_a_written_secret_wherever_it_stands(folder, call):
    folder.write("steps.py", "def take(**arguments): pass")
    folder.write(
        "d.yml",
        """
        d:
          values: {db_password: passed-on-1}
          tasks:
            t:
              decorator: TASK
              python_callable: steps.take
              url: "https://me:beside-jinja-2@example.org/{{ ds }}"
              command: login -p ${{ values.db_password }}
              credentials: {pin: nested-3, more: [{code: nested-4}]}
              pair: {name: API_TOKEN, value: paired-5}
              listed: [{name: DB_PASS, value: listed-6}, {name: REGION, value: east}]
              password: "{{ var.value.word }}"
        """,
    )
    secrets = ["passed-on-1", "beside-jinja-2", "nested-3", "nested-4", "paired-5", "listed-6"]
    shown, revealed = (call("explain", "dags/d.yml", *options).stdout for options in ([], ["--reveal"]))
    assert [[each for each in secrets if each in text] for text in (shown, revealed)] == [[], secrets]
    assert all(each in shown for each in ("@example.org/{{ ds }}", "login -p ***", "east", "{{ var.value.word }}"))
