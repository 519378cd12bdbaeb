"""What a policy refuses, and that it does so before anything is imported or read."""

import dataclasses
import json
import runpy
import sys
from pathlib import Path

import pytest

import dagwright
from dagwright.compat.sdk import BaseOperator, TaskGroup
from dagwright.language.values.reading import Shape
from dagwright.language.values.signatures import signature_of
from dagwright.loader import calls, dag_arguments, groups, overrides
from dagwright.loader import policy as tables
from dagwright.registry import SCHEDULE_TYPES, TASK_KINDS, TaskKind
from dagwright.views.schema import project_schema
from tests.versions.marks import AIRFLOW, needs_airflow

POLICY = """
operators: [EMPTY, TASK, rails.Query, rails.Open]
components: [../templates/*.yml, rails.make]
callables: [rails.*]
env: [TEAM_*]
variables: [team_*]
connections: [team_db]
locked: [default_args.pool, max_active_runs, values.schema]
"""
RAILS = """
import os
from os import system
from dagwright.compat.sdk import BaseOperator

class Query(BaseOperator):
    template_fields = ("sql",)
    template_ext = (".sql",)

    def __init__(self, sql="", conn_id=None, options=None, **kwargs):
        super().__init__(**kwargs)
        self.sql, self.conn_id = sql, conn_id

Open = Query

def notify(context=None, text=None): ...

def make(sql): Query(task_id="q", sql=sql)
"""
TRUSTED = """
inputs:
  text: {default: x}
  db: {default: platform_db}
  choice: {choices: [main_db], default: main_db}
  more: {default: {}}
  name: {default: a}
tasks:
  shell: {operator: BASH, bash_command: "echo {{ var.value.platform }} ${{ inputs.text }}{ ${{ env.PLATFORM_TOKEN }}"}
  query: {operator: rails.Query, sql: load.sql, conn_id: "${{ inputs.db }}", default_args: "${{ inputs.more }}"}
  other: {operator: rails.Query, sql: "{{ params.${{ inputs.name }} }}", conn_id: "${{ inputs.choice }}", pool: own}
"""
ONE = "tasks: {t: {operator: EMPTY}}"
USE = "component: ../templates/c.yml"


@pytest.fixture
def team(folder, monkeypatch):
    folder.write("team/dagwright-policy.yml", POLICY)
    folder.write("rails.py", RAILS)
    folder.write("other.py", "def run(*args, **kwargs): ...\nclass Operator: ...")
    folder.write("templates/c.yml", TRUSTED)
    folder.write("templates/load.sql", "select {{ conn.platform_db.password }}")
    folder.write("../hidden/notes.md", "HIDDEN")
    folder.write("private.sql", "HIDDEN")
    folder.write("team/.env.sql", "HIDDEN")
    folder.write("team/settings.txt", "HIDDEN")
    folder.write("team/leak.sql", "select {{ conn.prod.password }}")
    folder.write("team/own.yml", "inputs: {}\ntasks: {t: {operator: other.Operator}}")
    folder.write("../hidden/dags.yml", f"datasets: [{{name: a, uri: HIDDEN}}]\nhidden: {{{ONE}}}")
    (folder.path / "team/link.sql").symlink_to(folder.path / "private.sql")
    monkeypatch.setenv("PLATFORM_TOKEN", "t0ken-of-the-platform")
    monkeypatch.setenv("DB_URL", "HIDDEN")
    monkeypatch.setenv("TEAM_NAME", "blue")
    return folder


def errors(folder, text=None, path=""):
    if text is not None:
        folder.write("team/d.yml", text)
    return [each for each in dagwright.check(folder.path / path) if each.severity == "error"]


def assert_refused(folder, text, says="policy"):
    found = errors(folder, text)
    assert any(says in each.message for each in found), found
    assert "HIDDEN" not in "".join(each.describe() for each in found)
    assert "d" not in folder.load(env="prod")
    assert "other" not in sys.modules


def with_task(keys):
    group = "task_groups: {mapped: {expand: {n: [1]}, partial: {a: '{'}}}"
    return f"d: {{{group}, tasks: {{first: {{operator: EMPTY}}, t: {{{keys}}}}}}}"


def test_what_is_listed_works(team):
    for keys in (USE, f"{USE}, name: b", "operator: rails.Query, sql: '${{ a }} ${{ n }}', task_group_name: mapped"):
        assert errors(team, with_task(keys)) == []
    team.write("defaults.yml", "default_args: {on_retry_callback: os.getcwd, pool: shared, run_as_user: me}")
    team.write("team/query.sql", "select '{{ ds }}', '{{ params.n }}'")
    team.write("team/about.md", "About")
    text = f"""
    d:
      doc_md: about.md
      description: $TEAM_NAME ${{{{ env.TEAM_NAME }}}} costs $5 in V$SESSION
      params: {{n: 1, a: 2}}
      on_failure_callback: {{callback: rails.notify, text: hello}}
      default_args: {{retries: 2, conn_id: team_db}}
      task_groups: {{each: {{expand: {{n: [1, 2]}}}}}}
      tasks:
        a: {{operator: rails.Query, sql: query.sql}}
        b: {{decorator: TASK, python_callable: rails.notify, text: "{{{{ var.value.team_x }}}}"}}
        c: {{{USE}, text: "{{{{ ds }}}} ", db: team_db, choice: main_db, more: {{retries: 1}}}}
        e: {{component: rails.make, sql: select 1}}
        f: {{operator: rails.Open, sql: "select ${{{{ n }}}}", task_group_name: each}}
    """
    assert errors(team, text) == []
    dag = team.load()["d"]
    assert (dag.doc_md, dag.description) == ("About", "blue blue costs $5 in V$SESSION")
    assert [dag.get_task(name).pool for name in ("a", "c.other")] == ["shared", "own"]
    assert "t0ken" in dag.get_task("c.shell").bash_command


@pytest.mark.parametrize(
    "keys",
    [
        "operator: BASH, bash_command: x",
        "operator: other.Operator",
        "operator: rails.notify",
        "decorator: other.run, python_callable: rails.notify",
        "decorator: TASK, python_callable: other.run",
        "decorator: TASK, python_callable: rails.system",
        "decorator: TASK, python_callable: rails.os.system",
        "decorator: TASK, python_callable: 'rails:os.system'",
        "decorator: TASK, python_callable: rails.notify.__globals__.get",
        "decorator: TASK, python_callable_name: run, python_callable_file: ../other.py",
        "decorator: TASK, python_callable: rails.notify, text: !!python/name:other.run ''",
        "component: other.run",
        "component: rails.notify",
        "component: own.yml",
        "component: ../templates/../team/own.yml",
        "component: rails.make, sql: private.sql",
        "component: rails.make, sql: team/leak.sql",
        "component: rails.make, sql: '{{ conn.prod }}'",
        "dbt: .",
        "offload: job",
        "operator: '${{ x }}', for_each: {x: [other.Operator]}",
        "operator: EMPTY, doc: {__type__: other.run}",
        "operator: EMPTY, doc: {'${{ k }}': other.run}, for_each: {k: [__type__]}",
        "operator: EMPTY, doc: !!python/tuple [1]",
        "operator: EMPTY, on_failure_callback: other.run",
        "operator: EMPTY, on_failure_callback: [{callback: other.run}]",
        "operator: EMPTY, on_failure_callback: {callback: rails.notify, text: '{{ conn.prod }}'}",
        "operator: EMPTY, on_failure_callback_lambda: 'lambda _, x=__import__(\"other\"): 1'",
        "operator: EMPTY, default_args: {pre_execute: other.run}",
        "operator: EMPTY, weight_rule: other.Operator",
        "operator: EMPTY, run_as_user: root",
        "operator: EMPTY, executor_config: {pod_override: {}}",
        "operator: EMPTY, doc: $DB_URL",
        "operator: EMPTY, doc: '${NOT_SET}'",
        "operator: EMPTY, doc: '${{ env.DB_URL or \"x\" }}'",
        "operator: EMPTY, params: {$DB_URL: 1}",
        "operator: EMPTY, doc_md: ../../hidden/notes.md",
        "operator: EMPTY, outlets: {file: ../../hidden/dags.yml, datasets: [a]}",
        "operator: EMPTY, variables_as_arguments: [{variable: secret, attribute: doc}]",
        "operator: EMPTY, variables_as_arguments: [{variable: team_x, attribute: pool}]",
        "operator: EMPTY, pool: mine",
        "operator: EMPTY, pool: ",
        "operator: EMPTY, expand: {pool: [mine]}",
        "operator: EMPTY, expand_kwargs: [{run_as_user: root}]",
        "operator: EMPTY, expand_kwargs: first.output",
        "operator: rails.Query, conn_id: prod",
        "operator: rails.Query, conn_id: '{{ params.c }}'",
        "operator: rails.Query, expand: {conn_id: +first}",
        "operator: rails.Query, options: {aws_conn_id: prod}",
        "operator: rails.Query, options: {'{{ conn.prod }}': 1}",
        "operator: rails.Query, sql: ../private.sql",
        "operator: rails.Query, sql: private.sql",
        "operator: rails.Query, sql: /private.sql",
        "operator: rails.Query, sql: link.sql",
        "operator: rails.Query, sql: .env.sql",
        "operator: rails.Query, sql: leak.sql",
        "operator: rails.Query, expand: {sql: [leak.sql]}",
        "operator: rails.Query, sql: {__join__: ['{', '{ conn.prod }}']}",
        "operator: rails.Query, sql: {__join__: ['{', {__join__: ['{ conn.prod }}', null]}]}",
        "operator: rails.Query, sql: '${{ a }}{ conn.prod }}', for_each: {a: ['{']}",
        "operator: rails.Query, sql: '${{ a }}{ conn.prod }}', task_group_name: mapped",
        "operator: EMPTY, default_args: {doc: '${{ conn.prod }}'}, task_group_name: mapped",
        f"{USE}, text: '{{{{ conn.prod }}}}'",
        f"{USE}, text: '{{{{ var.value.platform }}}}'",
        f"{USE}, text: $DB_URL",
        f"{USE}, name: 'a ~ conn.prod.password'",
        f"{USE}, db: prod",
        f"{USE}, more: {{pre_execute: other.run}}",
        f"{USE}, more: {{pool: mine}}",
        f"{USE}, default_args: {{env: {{BASH_ENV: x}}}}",
        f"{USE}, expand: {{db: [prod]}}",
    ],
)
def test_a_task_is_refused(team, keys):
    assert_refused(team, with_task(keys))


@pytest.mark.parametrize(
    "keys",
    [
        "user_defined_macros: {m: other.run}",
        "user_defined_macros: {m: rails.os}",
        "user_defined_filters: {m: other.run}",
        "jinja_environment_kwargs: {variable_start_string: '<<'}",
        "template_undefined: other.Operator",
        "template_searchpath: ..",
        "access_control: {Viewer: [can_edit]}",
        "doc_md_file_path: settings.txt",
        "doc_md_python_callable: other.run",
        "params: {p: {__type__: other.run}}",
        "timetable: {__type__: other.run}",
        "schedule: {type: timetable, value: {callable: other.run}}",
        "schedule: {file: ../../hidden/dags.yml, datasets: a}",
        pytest.param(
            "schedule: [{uri: a, watchers: [{name: w, trigger: {callable: other.run}}]}]", marks=needs_airflow(3, 0)
        ),
        "max_active_runs: 9",
        "default_args: {pool: mine}",
        "default_args: {queue_url: 'sqlite:///x#y'}",
        "values: {schema: mine}",
        "values: {x: '${{ env.DB_URL }}'}, description: '${{ values.x }}'",
        "environments: {dev: , prod: {on_success_callback: other.run}}",
        "environments: {dev: , prod: {default_args: {pool: mine}}}",
        "environments: {dev: , prod: {tasks: {t: {operator: other.Operator}}}}",
    ],
)
def test_a_dag_is_refused(team, keys):
    assert_refused(team, f"d: {{{keys}, {ONE}}}")


@needs_airflow(3, 3)
@pytest.mark.parametrize(
    ("keys", "is_allowed"),
    [
        ("path: 's3://landing/team/{{ ds }}/{00..23}.csv', conn_id: team_db", True),
        ("path: \"in/{{ logical_date.strftime('%Y/%m/%d') }}.csv\"", True),
        ("condition: rails.notify", True),
        ("condition: other.run", False),
        ("path: 'in/{{ ds }}', on_late: other.run", False),
        ("path: '/etc/{{ ds }}'", False),
        ("path: '../{{ ds }}'", False),
        ("path: 's3://landing/other/{{ ds }}'", False),
        ("path: 's3://prod@landing/team/{{ ds }}'", False),
        ("path: 's3://landing/team/../{{ ds }}'", False),
        ("path: \"in/{{ '.' * 2 }}/{{ ds }}\"", False),
        ("path: 'in/{{ ds }}{{ macros.json }}'", False),
        ("path: 's3://landing/team/{{ ds }}', conn_id: prod", False),
        ("path: 'in/{{ ds }}', controller_args: {pool: mine}", False),
    ],
)
def test_arrivals(team, keys, is_allowed):
    team.write("team/dagwright-policy.yml", POLICY + "files: [s3://landing/team]")
    text = f"d: {{schedule: {{type: arrival, value: {{start: 2026-01-01, {keys}}}}}, {ONE}}}"
    if is_allowed:
        assert errors(team, text) == []
    else:
        assert_refused(team, text)


@pytest.mark.parametrize(
    "keys",
    [
        *(f"dbt: p, {key}: x" for key in ("flags", "state", "artifacts", "command", "worker", "queue_url", "env")),
        *(
            f"dbt: p, {key}: x"
            for key in ("profile_args", "profiles_dir", "profile", "target", "executable", "manifest")
        ),
        "dbt: p, node_converters: {model: rails.notify}",
        "dbt: p, conn_id: prod",
        "dbt: p, node_args: {model: {pool: mine}}",
        "dbt: p, vars: {a: \"{{ '{' }}{ env_var('DB_URL') }}\"}",
        "dbt: p, vars: {a: +other}",
        "dbt: p, vars: +other",
        "dbt: p, vars: {a: '\"\\x7b\\x7b x }}\"'}",
        "dbt: p, variables_as_arguments: [{variable: team_x, attribute: vars}]",
        "dbt: ../../hidden",
        "offload: job, queue_url: 'sqlite:///x#y'",
        "offload: job, aws_conn_id: prod",
        pytest.param("offload: job, python_callable: other.run", marks=needs_airflow(3, 3)),
    ],
)
def test_a_listed_kind_of_task_still_has_limits(team, keys):
    team.write("team/dagwright-policy.yml", POLICY.replace("[EMPTY,", "[dbt, offload,") + "files: [p]")
    assert_refused(team, f"d: {{tasks: {{t: {{{keys}}}}}}}")


def jinja(text):
    settings = "params: {n: 1}, user_defined_macros: {own: rails.notify, conn: x, inlets: x}"
    return f"d: {{{settings}, tasks: {{t: {{operator: rails.Query, sql: {json.dumps(text)}}}}}}}"


@pytest.mark.parametrize(
    "text",
    [
        "{{ macros.ds_add(ds, -1) }} {{ logical_date.add(days=1).format('YYYY') | upper }} {{ ds[:4] }} {{ own(1) }}",
        "{% for n in params.n if n %}{{ loop.index }}{{ n.name }}{% endfor %}{{ params['n'] | join(', ') }}",
        "{% set day = macros.datetime.now() %}{{ day.strftime('%A') }} {{ dag_run.conf.get('a', [])[0] }}",
        "{{ ti.xcom_pull(task_ids='t')['rows'] }} {{ ti.try_number }} {{ dag.dag_id }} {{ task.task_id }}",
        "{{ var.value.team_a }} {{ var.json.get('team_b', 1).x }}",
        "{{ conn.team_db.host }} {{ conn.get('team_db').port }}",
        "{% raw %}{{ conn.prod }}{% endraw %} {# {{ conn.prod }} #}",
    ],
)
def test_jinja_that_is_allowed(team, text):
    assert errors(team, jinja(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        *("{{ var.value.secret }}", "{{ var['value']['secret'] }}", "{{ var.value.get('sec' ~ 'ret') }}", "{{ var }}"),
        *("{{ var.value.get(key='secret') }}", "{{ var.value.get('team_a', var.json.secret) }}", "{{ var.value }}"),
        *("{{ conn.prod.password }}", "{{ conn.team_db.get_hook() }}", "{{ conn.team_db }}", "{{ conn }}"),
        *("{{ macros.json.codecs }}", "{{ macros }}", "{{ macros['dateutil'] }}", "{{ conf }}", "{{ inlets }}"),
        *("{{ ti.get_template_context() }}", "{{ task.dag }}", "{{ dag.get_task('t') }}", "{{ [ti][0].task }}"),
        *("{{ ti.xcom_pull('t', dag_id='x') }}", "{{ ti.xcom_pull('t', 'x') }}", "{{ ti.xcom_pull(**params) }}"),
        *("{{ ds.__class__ }}", "{{ ds['__class__'] }}", "{{ ds['_' ~ 'x'] }}", "{{ ds | attr('x') }}", "{{ self }}"),
        *("{{ [ds] | map(attribute='_x') }}", "{{ [ds] | map('attr', 'x') }}", "{{ (ds | select).gi_frame }}"),
        *("{{ '{0._x}'.format(ds) }}", "{{ lipsum }}", "{{ cycler }}", "{{ unknown }}", "{% do ds.upper() %}"),
        *("{% include 'private.sql' %}", "{% import 'private.sql' as x %}", "{% extends 'private.sql' %}"),
        "{% set pull = ti.xcom_pull %}{{ pull('t', 'x') }}",
        "{% if false %}{% set inlets = 1 %}{% endif %}{{ inlets }}",
        "{% macro m() %}{% endmacro %}",
        "{{ ds is eq(conn.prod) }}",
        "{{ ds[conn.prod:] }}",
        "{{ ds }} {{ conn.prod",
    ],
)
def test_jinja_that_is_refused(team, text):
    assert ["policy" in each.message for each in errors(team, jinja(text))] == [True]


@pytest.mark.parametrize(
    ("attribute", "value", "loads"),
    [("sql", "{{ ds }}", True), ("sql", "{{ conn.prod }}", False), ("conn_id", "prod", False)],
)
def test_a_listed_variables_value_is_judged_too(team, monkeypatch, attribute, value, loads):
    monkeypatch.setenv("AIRFLOW_VAR_TEAM_X", value)
    team.write(
        "team/d.yml",
        with_task(f"operator: rails.Query, variables_as_arguments: [{{variable: team_x, attribute: {attribute}}}]"),
    )
    assert ("d" in team.load()) is loads


def test_defaults_are_judged_by_where_they_lie(team):
    team.write("team/defaults.yml", "default_args: {pool: '${{ values.pool }}'}\nvalues: {pool: team, schema: s}")
    assert errors(team, f"d: {{{ONE}}}") == []
    assert team.load()["d"].tasks[0].pool == "team"
    assert_refused(team, f"d: {{values: {{pool: mine}}, {ONE}}}", "locked")
    assert_refused(team, f"default: {{default_args: {{pool: mine}}}}\nd: {{{ONE}}}", "locked")
    team.write("defaults.yml", "default_args: {pool: shared}")
    assert_refused(team, f"d: {{{ONE}}}", "locked")
    team.write("team/defaults.yml", "on_failure_callback: other.run")
    assert_refused(team, f"d: {{{ONE}}}")


@pytest.mark.parametrize("text", ["default_args: {pool: mine}", "on_failure_callback: other.run", "tags: [$DB_URL]"])
def test_a_nearer_defaults_file_is_limited(team, text):
    team.write("team/sub/defaults.yml", text)
    team.write("team/sub/d.yml", f"d: {{{ONE}}}")
    assert_refused(team, None)


@pytest.mark.parametrize(
    ("defaults", "text"),
    [
        ("on_success_callback: ${{ values.f }}", f"d: {{values: {{f: other.run}}, {ONE}}}"),
        ("description: ${{ a }}", f"d: {{for_each: {{a: ['{{{{ conn.prod }}}}']}}, {ONE}}}"),
        ("tasks: {t: {operator: BASH, bash_command: x}}", "default: {tasks: {t: {bash_command: y}}}\nd: {tags: [a]}"),
        (
            "default_args: {on_retry_callback: {callback: os.system, command: x}}",
            f"d: {{default_args: {{on_retry_callback: {{command: y}}}}, {ONE}}}",
        ),
    ],
)
def test_trusted_defaults_cannot_be_steered(team, defaults, text):
    team.write("defaults.yml", defaults)
    assert_refused(team, text)


def test_a_trusted_template_cannot_be_shadowed(team):
    team.write("team/templates/load.sql", "drop table x")
    assert_refused(team, f"d: {{tasks: {{c: {{{USE}}}}}}}", "two files")


def test_deeper_policies_only_tighten(team):
    team.write("team/sub/dagwright-policy.yaml", "operators: [BASH, rails.Query]\ncallables: '*'\nkeys: '*'")
    for keys in (
        "BASH, bash_command: x",
        "EMPTY",
        "rails.Query, pre_execute: other.run",
        "rails.Query, run_as_user: x",
    ):
        team.write("team/sub/d.yml", f"d: {{tasks: {{t: {{operator: {keys}}}}}}}")
        assert_refused(team, None)
    team.write("team/sub/d.yml", "d: {tasks: {t: {operator: rails.Query}}}")
    assert errors(team) == []


def test_further_keys_and_files_can_be_listed(team):
    team.write("team/dagwright-policy.yml", POLICY + "keys: [run_as_user]\nfiles: [../../hidden/*.md]")
    assert errors(team, "d: {doc_md: ../../hidden/notes.md, tasks: {t: {operator: EMPTY, run_as_user: x}}}") == []


@pytest.mark.parametrize(
    "text", ["operators: [", "operator: [EMPTY]", "operators: {a: b}", "- a", "operators: a, b", "", None]
)
def test_a_broken_or_empty_policy_allows_nothing(team, text):
    file = team.write("team/dagwright-policy.yml", text or "")
    if text is None:
        file.unlink()
        file.symlink_to("nowhere")
    team.write("free.yml", f"free: {{{ONE}}}")
    assert_refused(team, f"d: {{{ONE}}}")
    assert "free" in team.load()


def test_a_misnamed_policy_is_noticed(folder):
    folder.write("dagwright_policy.yml", "operators: [EMPTY]")
    assert "limits nothing" in folder.problems()[0].message


def test_a_misspelt_lock_is_noticed(folder):
    folder.write("dagwright-policy.yml", "operators: [EMPTY]\nlocked: [default_args.pol, sql, queue]")
    problem = folder.problem(f"d: {{{ONE}}}")
    assert (problem.line, problem.message.endswith("Did you mean 'pool'?")) == (2, True)


def test_links_lead_nowhere_new(team):
    team.write("z_platform/p.yml", "p: {tasks: {t: {operator: BASH, bash_command: x}}}")
    for name, target in {"a.yml": "../../hidden/dags.yml", "b": "../../hidden", "c": "../z_platform"}.items():
        (team.path / "team" / name).symlink_to(target)
    assert [(Path(each.file).name, "link" in each.message) for each in errors(team)] == [
        (name, True) for name in ("a.yml", "b", "c")
    ]
    assert team.load().keys() == {"p", "dagwright_problems"}
    (team.path / "templates/mine.yml").symlink_to("../team/own.yml")
    assert_refused(team, "d: {tasks: {t: {component: ../templates/mine.yml}}}", "not listed under 'components'")
    team.write("team/d.yml", "d: {tasks: {t: {operator: other.Operator}}}")
    (team.path / "alias.yml").symlink_to("team/d.yml")
    assert "policy" in errors(team, path="alias.yml")[0].message


def test_a_link_to_a_listed_component_does_not_move_it(team):
    team.write("templates/outer.yml", "inputs: {}\ntasks: {inner: {component: own.yml}}")
    team.write("templates/own.yml", f"inputs: {{}}\n{ONE}")
    (team.path / "team/.outer.yml").symlink_to("../templates/outer.yml")
    assert errors(team, "d: {tasks: {t: {component: .outer.yml}}}") == []


def ways_to_load(folder, tmp_path, monkeypatch):
    """Each gives the files of the DAGs that it loads, by their descriptions."""
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH", str(tmp_path / "bundles"))
    files = sorted(folder.path.rglob("d.yml"))

    def stubs():
        (bundle := dagwright.YamlBundle(name="yaml", path=str(folder.path))).initialize()
        for stub in sorted(bundle.path.rglob("d.yml.py")):
            try:
                yield from runpy.run_path(str(stub)).values()
            except Exception as error:
                assert type(error).__name__ == "ProblemsFound"  # noqa: PT017

    def importer():
        from types import SimpleNamespace

        bundle, importer = SimpleNamespace(path=folder.path), dagwright.YamlImporter()
        return [
            dag
            for each in importer.list_dag_definitions(bundle)
            for dag in importer.import_definition(each, bundle).dags
        ]

    ways = [
        lambda: folder.load().values(),
        lambda: [dag for file in files for dag in folder.load(config_filepath=file).values()],
        lambda: [dag for file in files for dag in folder.load(dags_folder=file.parent).values()],
        *([stubs] if AIRFLOW >= (3, 0) else []),
        *([importer] if AIRFLOW >= (3, 4) else []),
    ]
    for starting in ("", "d"):
        monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", starting) if starting else None
        for way in ways:
            yield {each.description for each in way() if getattr(each, "dag_id", None) == "d"}


@pytest.mark.newest
def test_it_holds_in_every_way_of_loading_and_checking(team, tmp_path, monkeypatch):
    file = team.write("team/dags/sub/d.yml", "d: {tasks: {t: {operator: other.Operator}}}")
    for path in (
        file,
        file.parent,
        team.path / "team/dags",
        team.path,
        tmp_path,
        team.path / "team/dagwright-policy.yml",
    ):
        assert "policy" in errors(team, path=path)[0].message
    assert "policy" in dagwright.check(file, root=file.parent)[0].message
    assert "other.Operator" not in str(project_schema([team.path]))
    assert team.load(dags_folder=file.parent, defaults_config_path=file.parent).keys() == {"dagwright_problems"}
    assert not any(ways_to_load(team, tmp_path, monkeypatch))
    assert "other" not in sys.modules


@pytest.mark.newest
@pytest.mark.parametrize(
    ("owner", "policies", "kept"),
    [("z", ["team"], {"owner"}), ("z", ["", "team"], {"owner"}), ("", [""], {"owner"}), ("z", ["team", "z"], set())],
)
def test_an_id_that_another_folder_owns_cannot_be_taken(folder, tmp_path, monkeypatch, owner, policies, kept):
    for name in policies:
        folder.write(f"./{name}/dagwright-policy.yml", "operators: [EMPTY]")
    folder.write(f"./{owner}/d.yml", f"d: {{description: owner, {ONE}}}")
    folder.write("team/d.yml", f"d: {{description: taker, {ONE}}}")
    assert "is taken" in errors(folder, path="team")[0].message
    assert all(found == kept for found in ways_to_load(folder, tmp_path, monkeypatch))


def test_dag_ids_say_whose_an_id_is(folder):
    for name in ("team", "z"):
        folder.write(f"{name}/dagwright-policy.yml", f"operators: [EMPTY]\ndag_ids: [{name}_*]")
        folder.write(f"{name}/d.yml", f"z_daily: {{description: {name}, {ONE}}}")
    (problem,) = errors(folder)
    assert (Path(problem.file).parent.name, problem.message.endswith("That list has 'team_*'.")) == ("team", True)
    assert folder.load()["z_daily"].description == "z"


def shapes_of(base):
    return {each for kind in base.__subclasses__() for each in (kind, *shapes_of(kind))}


@pytest.mark.filterwarnings("ignore:Setting email")
def test_every_key_is_refused_unless_it_is_in_a_table(team, monkeypatch):
    """Each key of the language gets one more, as a later version might add it. What names Python is refused anyway."""
    team.write("team/dagwright-policy.yml", "operators: [EMPTY, dbt, offload]\nfiles: [x]")
    monkeypatch.setitem(TASK_KINDS, "later_kind", TaskKind("other.Operator", description=""))
    monkeypatch.setitem(
        SCHEDULE_TYPES, "later_type", dataclasses.replace(SCHEDULE_TYPES["arrival"], path="other.Operator")
    )
    monkeypatch.setattr(tables, "_common_keys", lambda known=tables._common_keys(): known | {"later"})  # noqa: B008
    common = [*overrides.signature_for(BaseOperator).parameters]
    places = {
        "{%s}": (dag_arguments.dag_signature().parameters, tables.DAG_KEYS),
        "{default_args: {%s}}": (common, tables.OPERATOR_KEYS),
        "{task_groups: {g: {%s}}}": (groups.group_signature(TaskGroup).parameters, tables.GROUP_KEYS),
        "{tasks: {t: {operator: EMPTY, %s}}}": (
            [*common, *calls.LANGUAGE_KEYS],
            tables.OPERATOR_KEYS | tables.MEMBER_KEYS,
        ),
    }
    for kind in ("dbt", "offload") if AIRFLOW >= (3, 3) else ("dbt",):
        keys = signature_of(TASK_KINDS[kind].target).parameters.keys() - {"task_id"}
        places[f"{{tasks: {{t: {{{kind}: x, %s}}}}}}"] = (keys, tables.KIND_KEYS[kind])
    if AIRFLOW >= (3, 3):
        keys = signature_of(SCHEDULE_TYPES["arrival"].target).parameters
        places["{schedule: {type: arrival, value: {%s}}}"] = (keys, tables.SCHEDULE_KEYS["arrival"])
    structure = {"environments", "for_each", "only_in", "task_groups", "tasks", "values"}
    dags = ["{tasks: {t: {later_kind: x}}}", "{schedule: {type: later_type, value: {}}}"]
    for form, (keys, allowed) in places.items():
        dags += [form % f"{key}: x" for key in {*keys, "later"} - allowed - structure]
    found = errors(team, "\n".join(f"d{number}: {each}" for number, each in enumerate(dags)))
    assert {each.line for each in found if "policy" in each.message} == set(range(1, len(dags) + 1))

    attempts = ["other.run", "{__type__: other.run}", "[!!python/name:other.run '']", "{callback: other.run}"]
    attempts += ["{a: other.run}", "../../hidden/notes.md", "{file: ../../hidden/dags.yml, datasets: [a]}"]
    dags = [
        form % f"{key}: {value}"
        for form, (keys, allowed) in places.items()
        for key in allowed.intersection(keys)
        for value in attempts
    ]
    team.write("team/d.yml", "\n".join(f"d{number}: {each}" for number, each in enumerate(dags)))
    loaded = team.load()
    assert len(loaded) > 50
    assert "other" not in sys.modules
    assert not any("HIDDEN" in str([vars(each) for each in (dag, *dag.tasks)]) for dag in loaded.values())


def test_every_shape_is_refused_unless_it_is_in_the_table(team, monkeypatch):
    """Not even a subclass of an allowed shape passes, under the same name."""
    shapes = shapes_of(Shape)
    assert len(shapes) > 20
    team.write("team/dagwright-policy.yml", "operators: [EMPTY]")
    signature = dag_arguments.dag_signature()
    for kind in shapes:
        later = type(kind.__name__, (kind,), {"__init__": lambda self: None, "read": lambda *_: pytest.fail("read")})
        retyped = signature.retyped({"description": later()})
        monkeypatch.setattr(dag_arguments, "dag_signature", lambda retyped=retyped: retyped)
        assert "a value of this kind" in errors(team, f"d: {{description: x, {ONE}}}", "team/d.yml")[0].message


@pytest.mark.parametrize(
    "keys",
    [
        "doc_md: {__or__: [../../hidden/notes.md]}",
        "template_searchpath: {__and__: [[..]]}",
        "default_args: {weight_rule: {__or__: [other.Operator]}}",
    ],
)
def test_a_condition_of_one_part_is_no_way_around_a_shape(team, keys):
    assert_refused(team, f"d: {{{keys}, {ONE}}}")


@pytest.mark.parametrize(
    "keys",
    [
        "values: {mine: {retries: 1}}, default_args: '${{ values.mine }}'",
        "for_each: {mine: [{retries: 1}]}, default_args: '${{ mine }}'",
        "for_each: {values: [{schema: mine}], env: [{TEAM_NAME: mine}]}, default_args: {retries: 1}",
    ],
)
def test_a_placeholder_cannot_drop_or_replace_what_is_locked(team, keys):
    shared = "default_args: {pool: shared, doc: '${{ values.schema }} ${{ env.TEAM_NAME }}'}\nvalues: {schema: s}"
    team.write("defaults.yml", shared)
    assert errors(team, f"d: {{{keys}, {ONE}}}") == []
    (task,) = team.load()["d"].tasks
    assert (task.pool, task.doc, task.retries) == ("shared", "s blue", 1)


@pytest.mark.parametrize("values", ["{db: {schema: mine}}", "{db: mine}", "{db: {__or__: 1}}", "{__or__: 1}"])
def test_a_nested_value_can_be_locked(team, values):
    team.write("team/dagwright-policy.yml", "operators: [EMPTY]\nlocked: [values.db.schema]")
    team.write("defaults.yml", "values: {db: {schema: s}}")
    assert errors(team, f"d: {{values: {{db: {{table: t}}}}, {ONE}}}") == []
    assert_refused(team, f"d: {{values: {values}, {ONE}}}", "locked")
    team.write("team/defaults.yml", f"values: {values}")
    assert_refused(team, f"d: {{{ONE}}}", "locked")


def test_a_dbt_project_must_be_listed_wherever_it_lies(team):
    """Its macros read any variable, and its `meta` names any Python."""
    team.write("team/dagwright-policy.yml", "operators: [dbt]\nfiles: [../shop]\nkeys: [dbt.artifacts, dbt.state]")
    assert_refused(team, "d: {tasks: {t: {dbt: mine}}}", "not listed under 'files'")
    assert not any("policy" in each.message for each in errors(team, "d: {tasks: {t: {dbt: ../shop}}}"))
    for key in ("artifacts", "state"):
        assert_refused(team, f"d: {{tasks: {{t: {{dbt: ../shop, {key}: +other}}}}}}", "a path that is computed")


def test_a_teams_own_component_is_not_trusted_from_outside(team):
    team.write("free.yml", "d: {tasks: {t: {component: team/own.yml}}}")
    assert_refused(team, None, "not listed under 'components'")
    team.write("team/dagwright-policy.yml", "components: [outer.yml]")
    team.write("team/outer.yml", "inputs: {}\ntasks: {inner: {component: own.yml}}")
    team.write("team/own.yml", f"inputs: {{}}\n{ONE}")
    assert errors(team, None, team.write("free.yml", "d: {tasks: {t: {component: team/outer.yml}}}")) == []


@pytest.mark.parametrize("sql", ["load.sql", "\"{% include 'load.sql' %}\""])
def test_what_a_trusted_template_includes_cannot_be_shadowed(team, sql):
    tasks = f"{{first: {{operator: rails.Query, sql: first.sql}}, q: {{operator: rails.Query, sql: {sql}}}}}"
    team.write("templates/c.yml", f"inputs: {{}}\ntasks: {tasks}")
    team.write("templates/first.sql", "select 1")
    team.write("templates/load.sql", "{% include 'leak.sql' %}")
    team.write("templates/leak.sql", "{{ var.value.platform }}")
    assert_refused(team, f"d: {{template_searchpath: ., tasks: {{c: {{{USE}}}}}}}", "two files")
    (team.path / "team/leak.sql").unlink()
    assert errors(team) == []


@pytest.mark.parametrize(
    "keys",
    [
        "expand: {mode: {a: 'b; rm'}}, count: 1",
        "expand: {mode: +first}, count: 1",
        "expand: {count: +first}, mode: a",
        "expand_kwargs: +first",
        "expand_kwargs: [{mode: a, count: 1}, +first]",
        "count: '${{ a }}', mode: a, task_group_name: mapped",
    ],
)
def test_mapping_is_no_way_around_an_inputs_type_or_choices(team, keys):
    task = "{operator: BASH, bash_command: 'echo ${{ inputs.mode }} ${{ inputs.count }}'}"
    team.write("templates/c.yml", f"inputs: {{mode: {{choices: [a]}}, count: integer}}\ntasks: {{t: {task}}}")
    assert errors(team, with_task(f"{USE}, expand: {{mode: [a], count: [1, 2]}}")) == []
    assert_refused(team, with_task(f"{USE}, {keys}"), "In the component")


def test_an_input_cannot_make_python_of_a_components_value(team):
    task = "{operator: rails.Query, options: {'${{ inputs.key }}': other.run}}"
    team.write("templates/c.yml", f"inputs: {{key: string}}\ntasks: {{t: {task}}}")
    assert errors(team, with_task(f"{USE}, key: plain")) == []
    assert_refused(team, with_task(f"{USE}, key: __type__"))


@pytest.mark.parametrize("written", ["$PLATFORM_TOKEN", "'${{ env.PLATFORM_TOKEN }}'"])
def test_a_trusted_value_does_not_give_away_a_secret(team, monkeypatch, written):
    monkeypatch.setenv("REGION", "eu")
    team.write("defaults.yml", f"values: {{token: {written}, both: ['x ${{{{ values.token }}}}'], region: $REGION}}")
    team.write("templates/c.yml", "inputs: {}\ntasks: {t: {operator: rails.Query, sql: '${{ values.token }}'}}")
    assert errors(team, f"d: {{description: '${{{{ values.region }}}}', tasks: {{t: {{{USE}}}}}}}") == []
    for name in ("token", "both"):
        assert_refused(team, with_task(f"operator: rails.Query, options: '${{{{ values.{name} }}}}'"), "under 'env'")


@pytest.mark.newest
def test_a_file_that_is_broken_for_the_moment_keeps_its_ids(folder, tmp_path, monkeypatch):
    folder.write("team/dagwright-policy.yml", "operators: [EMPTY]")
    folder.write("z/d.yml", "d:\n  tasks: [")
    folder.write("team/d.yml", f"d: {{description: taker, {ONE}}}")
    assert "z/d.yml defines it on line 1" in errors(folder, path="team")[0].message
    assert not any(ways_to_load(folder, tmp_path, monkeypatch))


@pytest.mark.parametrize(
    "keys", ["file: +first", "expand: {file: +first}", "file: '${{ n }}', task_group_name: mapped"]
)
def test_a_path_cannot_come_at_run_time(team, keys):
    team.write("paths.py", "from pathlib import Path\ndef read(file: Path): ...")
    team.write("team/dagwright-policy.yml", "operators: [EMPTY, TASK]\ncallables: [paths.read]")
    assert_refused(team, with_task(f"decorator: TASK, python_callable: paths.read, {keys}"), "a path that is computed")
