"""Each old form, in the ways that it is written. «old¦new» marks what changes; everything else must stay."""

import random
import re
import textwrap
from pathlib import Path

import pytest
import yaml

from dagwright.language.problems import SourceError, SourceFile
from dagwright.migrate.rewriting import rewrite
from dagwright.migrate.syntax import Item

TASKS = "tasks: {t: {operator: a.B}}"
STANDARD = "airflow.providers.standard"
SQL = "airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator"
POSTGRES = "airflow.providers.postgres.operators.postgres.PostgresOperator"


def migrated(text, major=3, name="d.yml", outer=()):
    return rewrite(SourceFile(Path(name), text), major, outer)


def in_dag(body):
    return "d:\n" + textwrap.indent(textwrap.dedent(body).strip("\n"), "  ") + "\n"


def side(text, number):
    return re.sub(r"«(.*?)¦(.*?)»", lambda found: found[number], text, flags=re.DOTALL)


FILES = [
    f"default:\n  «schedule_interval¦schedule»: '@daily'  # why\nd:\n  {TASKS}\n",
    f"dag_id: d\n«schedule_interval¦schedule» : None\n{TASKS}",
    f"---\n# Only a comment.\n---\nschedule_interval: other\n---\nd: {{«schedule_interval¦schedule»: x, {TASKS}}}\n",
    f'{{"d": {{"«dagrun_timeout_sec¦dagrun_timeout»": 6«, "orientation": "LR"¦», {TASKS}}}}}',
    f"é😀: {{description: é😀, «schedule_interval¦schedule»: $WHEN, {TASKS}}}\n",
    # Anchors change where they are written, once.
    f"x-a: &a {{«retry_delay_sec¦retry_delay»: 1}}\nd: {{default_args: *a, {TASKS}}}\ne: {{default_args: *a, {TASKS}}}",
    f"x-a: &a\n  «sla_secs¦sla»: 1\nd:\n  default_args:\n    <<: [*a]\n    «sla_secs¦sla»: 2\n  {TASKS}\n",
    "x-o: &o '«airflow.operators.dummy.DummyOperator¦"
    f"{STANDARD}.operators.empty.EmptyOperator»'\nd:\n  tasks: {{a: {{operator: *o}}, b: {{operator: *o}}}}\n",
    f"x-a: &a\n  «default_view: tree¦{{}}»\nd:\n  <<: *a\n  {TASKS}\n",
    f"d:\n  {TASKS}\n«  default_view: tree\n  orientation: LR¦»",
    f"d:\n«  default_view:\n  orientation: >\n    LR\n¦»\n  {TASKS}\n",
    f"d:\n  «default_view: 'a # b'  ¦»# or graph\n  {TASKS}\n",
    f"d:\n  «default_view: > ¦»# or graph«\n    a # b¦»\n  {TASKS}\n",
    f"d: {{«default_view: tree, orientation: LR, ¦»{TASKS}}}",
    f"d: {{\n«  default_view: tree,\n¦»  {TASKS},\n«  orientation: LR\n¦»}}",
    "d:\n  tasks:\n  - «provide_context: true\n    ¦»task_id: t\n    operator: airflow.a.B\n",
    "d:\n  tasks:\n  -« provide_context: true¦»\n    # Kept.\n    task_id: t\n    operator: airflow.a.B\n",
    f"d:\n  «timetable¦schedule:\n      type: timetable\n      value»: &t  # Ours.\n«¦    »      callable: a.B\n\n"
    f"«¦    »      params:\n«¦    »        text: |\n«¦    »          x\n\n  {TASKS}\n"
    f"e:\n  «timetable¦schedule»: «¦{{type: timetable, value: »*t«¦}}»\n  {TASKS}\n",
    f"d:\n«  schedule_interval: None\n¦»"
    f"  «timetable¦schedule»: «¦{{type: timetable, value: »{{callable: a.B}}«¦}}»\n  {TASKS}",
    f"d:\n  description: «!join¦{{__join__:» [a, «!join¦{{__join__:» [$B, 1]«¦}}»]«¦}}»  # Both.\n  {TASKS}",
    f"d:\n  description: &x «!join ¦»«¦{{__join__: »[a]«¦}}»\n  doc_md: *x\n  {TASKS}",
    f"d:\n  schedule:\n    datasets:« !or¦»\n«¦      __or__:\n»«¦    »    - a\n«¦    »    - «!and¦__and__:»\n"
    f"«¦    »      - b\n«¦    »      - c\n  {TASKS}",
    f"d:\n  schedule:\n    datasets:\n      «!or¦__or__:»  # Either.\n"
    f"        - «!and¦__and__:»\n          - a\n  {TASKS}",
    f"d:\n  schedule: «!or ¦»&x\n«¦    __or__:\n»«¦  »    - a\n  {TASKS}",
    f"d:\n  schedule: {{datasets: {{«or¦__or__»: [a, {{«and¦__and__»: [{{uri: b, extra: {{or: 1}}}}]}}]}}}}\n  {TASKS}",
    f"d:\n  schedule: {{type: assets, value: {{or: [a, b]}}}}\n  {TASKS}",
    f"d:\n  params: {{schedule_interval: 1, or: 2, orientation: 3, operator: Exists}}\n  {TASKS}",
    "d:\n  tasks:\n    sla_secs:\n      operator: a.B\n      op_kwargs: {sla_secs: 1, provide_context: 2}\n"
    "      doc: airflow.operators.bash.BashOperator\n      partial: {«execution_timeout_secs¦execution_timeout»: 1}\n"
    "      «execution_delta_secs¦execution_delta»: 1\n      «task_concurrency¦max_active_tis_per_dag»: 1\n"
    "      trigger_rule: «dummy¦always»\n",
    "d:\n  tasks: {t: {decorator: «airflow.decorators.task¦airflow.sdk.task».virtualenv, outlets: "
    "[{__type__: «airflow.datasets.Dataset¦airflow.sdk.Asset», uri: a}]}}",
    "d:\n  tasks: {t: {operator: a.B, class: !!python/name:«airflow.sensors.bash¦"
    f"{STANDARD}.sensors.bash».BashSensor ''}}}}",
    "d:\n  tasks:\n    t:\n      operator: airflow.a.KubernetesPodOperator\n      secrets:\n      - deploy_type: env\n"
    "«¦        __type__: airflow.providers.cncf.kubernetes.secret.Secret\n»        secret: a\n",
    f"d:\n  tasks: {{t: {{operator: «{POSTGRES}¦{SQL}», «postgres_conn_id¦conn_id»: $DB}}}}",
    f"d:\n  tasks:\n    t:\n      operator: «airflow.operators.mysql_operator.MySqlOperator¦{SQL}»  # Old.\n"
    "«¦      conn_id: mysql_default\n»      sql: x\n",
    "default: {default_args: {postgres_conn_id: a}}\n"
    "d:\n  task_groups: {g: {default_args: {postgres_conn_id: '${B}'}}}\n"
    f"  tasks:\n    t: {{operator: «{POSTGRES}¦{SQL}, conn_id: a»}}\n"
    f'    u: {{operator: «{POSTGRES}¦{SQL}, conn_id: "${{B}}"», task_group_name: g}}\n',
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("marked", FILES)
def test_only_the_old_forms_change(marked, newline):
    old, new = (side(marked, number).replace("\n", newline) for number in (1, 2))
    result = migrated(old)
    assert result.after.content == new
    assert [finding for finding in result.findings if finding.severity == "error"] == []
    assert migrated(new).revisions == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("airflow.operators.bash_operator.BashOperator", f"{STANDARD}.operators.bash.BashOperator"),
        ("airflow.operators.python_operator.BranchPythonOperator", f"{STANDARD}.operators.python.BranchPythonOperator"),
        ("airflow.operators.dummy_operator.DummyOperator", f"{STANDARD}.operators.empty.EmptyOperator"),
        ("airflow.contrib.sensors.file_sensor.FileSensor", f"{STANDARD}.sensors.filesystem.FileSensor"),
        ("airflow.operators.http_operator.SimpleHttpOperator", "airflow.providers.http.operators.http.HttpOperator"),
        ("airflow.contrib.operators.ssh_operator.SSHOperator", "airflow.providers.ssh.operators.ssh.SSHOperator"),
        (
            "airflow.contrib.operators.kubernetes_pod_operator.KubernetesPodOperator",
            "airflow.providers.cncf.kubernetes.operators.pod.KubernetesPodOperator",
        ),
    ],
)
def test_paths_go_to_their_newest_home(old, new):
    assert migrated(in_dag(f"tasks: {{t: {{operator: {old}}}}}")).after.content == in_dag(
        f"tasks: {{t: {{operator: {new}}}}}"
    )


@pytest.mark.parametrize(
    ("marked", "severity", "words"),
    [
        (f"d: {{schedule: a, »schedule_interval: b, {TASKS}}}", "error", "Keep one"),
        (f"d: {{»schedule_interval: b, timetable: {{callable: a.B}}, {TASKS}}}", "error", "Remove one"),
        (f"d: {{»retry_delay_sec: 1, {TASKS}}}", "error", "into default_args"),
        (f"d: {{default_args: &a {{»retry_delay_sec: 1}}, params: *a, {TASKS}}}", "error", "means something else"),
        (f"d: {{»default_view: &v graph, description: *v, {TASKS}}}", "error", "Remove 'default_view'"),
        (f"d:\n  doc_md: |\n    a\n  »orientation: LR\n    # Deep.\n  {TASKS}", "error", "cannot be edited safely"),
        (f"d: {{tags: [a], »tags: [b], {TASKS}}}", "error", "written twice"),
        (f"d: {{description: »!join text, {TASKS}}}", "error", "with a list"),
        ('d: {tasks: {t: {operator: »"airflow.operators.bash.Bash\\x4fperator"}}}', "error", "Change this path"),
        ("d: {tasks: {t: {operator: »airflow.operators.subdag_operator.SubDagOperator}}}", "error", "task group"),
        (f"d: {{tasks: {{t: {{operator: »{POSTGRES}, runtime_parameters: {{}}}}}}}}", "error", "hook_params"),
        (
            f"x-c: &c {{postgres_conn_id: a}}\nd: {{tasks: {{t: {{<<: *c, operator: »{POSTGRES}}}, u: {{<<: *c}}}}}}",
            "error",
            "means something else",
        ),
        (
            "d: {tasks: {t: {operator: airflow.a.KubernetesPodOperator, volumes: [{name: a, »configs: {}}]}}}",
            "error",
            "Move these keys up",
        ),
        ("d: {tasks: {t: {operator: airflow.a.PodOperator, secrets: [»deploy_type: env]}}}", "error", "Add '__type__"),
        ("d: {tasks: {t: {operator: a.B, »provide_context: true}}}", "warning", "your own code"),
        ("d: {tasks: {t: {operator: a.B, x: »'{{ next_ds }} {{ a.prev_ds }} tomorrow_ds'}}}", "warning", "'next_ds'"),
    ],
)
def test_what_is_left_alone_is_reported_at_its_line(marked, severity, words):
    result = migrated(marked.replace("»", ""))
    assert result.revisions == []
    ((offset, _, found_severity, message),) = set(result.findings)
    assert (offset, found_severity) == (marked.index("»"), severity)
    assert words in message


def test_a_file_is_left_alone_if_any_other_value_would_change():
    with pytest.raises(SourceError, match="would damage"):
        migrated(f"d:\n  {TASKS}\n  timetable:\n    callable: a.B\n    ends_in_spaces: |\n      a\n        \n")


def test_groups_are_listed_once_however_many_tasks_ask(monkeypatch):
    def listings(tasks):
        calls = []
        monkeypatch.setattr(Item, "members", lambda *arguments: calls.append(1) or members(*arguments))
        listed = ", ".join(f"t{number}: {{operator: {POSTGRES}, task_group_name: g}}" for number in range(tasks))
        assert migrated(f"d: {{task_groups: {{g: {{}}}}, tasks: {{{listed}}}}}").after.content.count(SQL) == tasks
        return len(calls)

    members = Item.members
    assert listings(20) == listings(2)


def test_a_key_that_dag_factory_ignored_is_said_to_apply_now():
    result = migrated(f"d: {{default_args: {{execution_timeout_secs: 5}}, {TASKS}}}")
    assert "execution_timeout: 5" in result.after.content
    assert "Once renamed, it applies" in result.findings[0].message


@pytest.mark.parametrize(("major", "is_kept"), [(2, True), (None, True), (3, False)])
def test_an_sla_callback_stays_while_it_may_still_be_called(major, is_kept):
    result = migrated(f"d: {{sla_miss_callback: a.b, {TASKS}}}", major)
    assert ("sla_miss_callback" in result.after.content) == is_kept
    assert "deadline" in result.findings[0].message


@pytest.mark.parametrize(("major", "is_kept"), [(2, True), (3, False)])
def test_mail_keeps_its_way_on_airflow_2(major, is_kept):
    result = migrated("d: {tasks: {t: {operator: airflow.operators.email.EmailOperator}}}", major)
    assert ("providers.smtp" not in result.after.content) == is_kept
    assert "smtp_default" in result.findings[0].message


def test_a_connection_from_a_defaults_file_is_not_replaced_by_the_default_one():
    result = migrated(f"d: {{tasks: {{t: {{operator: {POSTGRES}}}}}}}", outer={"postgres_conn_id"})
    assert (result.revisions, result.findings[0].severity) == ([], "error")


class Tagged(list):
    pass


class Dumper(yaml.SafeDumper):
    pass


Dumper.add_representer(Tagged, lambda dumper, each: dumper.represent_sequence(each.tag, each, each.is_flow))


def condition(rng, depth=3):
    if depth == 0 or rng.random() < 0.3:
        return (text := rng.choice(["s3://a", "$NAME", "two\nlines", "# é😀", "!or"])), text
    word = rng.choice(["and", "or", "join"])
    old, new = zip(*(condition(rng, depth - 1) for _ in range(rng.randint(1, 3))), strict=True)
    tagged = Tagged(old)
    tagged.tag, tagged.is_flow = f"!{word}", rng.random() < 0.3
    return tagged, {f"__{word}__": list(new)}


def mapping(rng, *entries):
    """An entry is its old key and value, and its new key and value. None for the new key means removed."""
    chosen = [entry for entry in rng.sample(entries, len(entries)) if entry[0] == "tasks" or rng.random() < 0.7]
    return {key: value for key, value, _, _ in chosen}, {key: value for _, _, key, value in chosen if key}


def random_dag(rng):
    shared, shared_new = condition(rng)
    task = mapping(
        rng,
        ("provide_context", True, None, None),
        ("sla_secs", 5, "sla", 5),
        ("op_kwargs", {"sla_secs": shared}, "op_kwargs", {"sla_secs": shared_new}),
    )
    task = [each | {"operator": "airflow.a.B", "task_id": "t"} for each in task]
    defaults = mapping(rng, ("provide_context", [1, {"a": 2}], None, None), ("retry_delay_sec", 1, "retry_delay", 1))
    timetable = [{"callable": "a.B", "params": {"x": each}} for each in condition(rng)]
    schedules = [
        ("timetable", timetable[0], "schedule", {"type": "timetable", "value": timetable[1]}),
        ("schedule", {"datasets": shared}, "schedule", {"datasets": shared_new}),
        ("schedule_interval", "0 3 * * *", "schedule", "0 3 * * *"),
    ]
    return mapping(
        rng,
        ("tasks", [task[0]], "tasks", [task[1]]),
        ("default_args", defaults[0], "default_args", defaults[1]),
        ("default_view", "tree", None, None),
        ("orientation", "L\nR\n", None, None),
        rng.choice(schedules),
    )


def test_any_layout_gives_the_right_data_and_keeps_its_comments():
    rng = random.Random(1)
    for _ in range(400):
        old, new = random_dag(rng)
        style = {"indent": rng.randint(2, 5), "default_flow_style": rng.choice([False, False, None, True])}
        text = yaml.dump({"d": old}, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**6, **style)
        lines = text.splitlines()
        is_open = [sum(line.count("'") for line in lines[: end + 1]) % 2 for end in range(len(lines))]
        comments = {number: f"  # c{number}." for number in range(len(lines)) if rng.random() < 0.3 > is_open[number]}
        text = "".join(f"{line}{comments.get(number, '')}\n" for number, line in enumerate(lines))
        result = migrated(text)
        if any("cannot be edited safely" in finding.message for finding in result.findings):
            assert style["default_flow_style"] is not False, text
            continue
        assert yaml.safe_load(result.after.content) == {"d": new}, text
        assert re.findall(r"# c\d+\.", result.after.content) == re.findall(r"# c\d+\.", text)
        assert migrated(result.after.content).revisions == []
