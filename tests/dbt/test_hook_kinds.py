import pytest

from dagwright.dbt.graph.hook_kinds import hooks_of

MACROS = {
    "macro.addon.remember": "{% macro remember() %}{% do graph.setdefault('addon', {}) %}{% endmacro %}",
    "macro.addon.outer": "{% macro outer() %}{{ adapter.dispatch('upload')() }}{% endmacro %}",
    "macro.addon.default__upload": "{% macro default__upload() %}{{ results | length }}{% endmacro %}",
    "macro.shop.grant": "{% macro grant() %}{% set results = run_query('select 1') %}{{ results }}{% endmacro %}",
    "macro.shop.narrow": "{% macro narrow() %}{% set results = results | list %}{{ results }}{% endmacro %}",
}


def kinds(*hooks):
    macros = {name: {"macro_sql": code} for name, code in MACROS.items()}
    macros["macro.addon.outer"]["depends_on"] = {"macros": ["macro.addon.default__upload"]}
    entry = {"resource_type": "operation", "package_name": "shop"}
    nodes = {n: entry | {"name": f"shop-on-run-{when}-{n}", "raw_code": code} for n, (when, code) in enumerate(hooks)}
    return [hook.kind for hook in hooks_of({"nodes": nodes, "macros": macros})]


@pytest.mark.parametrize(
    ("when", "code", "kind"),
    [
        ("start", "create schema if not exists {{ target.schema }}", "start"),
        ("start", "update {{ target.schema }}.jobs\nset state = 'on'", "start"),
        ("start", "{% set a = 1 %}insert into log values ('use it later', 'load data now')", "start"),
        (
            "start",
            "{% for node in graph.nodes.values() %}{{ graph['sources'] }}{{ graph.get('nodes') }}{% endfor %}",
            "start",
        ),
        ("start", "{% if execute %}{{ addon.remember() }}{% endif %}", "setup"),
        ("start", "{% do var('cache').update({'a': 1}) %}", "setup"),
        ("start", "insert into runs values ('{{ invocation_id }}')", "setup"),
        ("start", "{{ selected_resources | length }}", "setup"),
        ("start", "-- the lake\nATTACH 'lake.db' as lake", "setup"),
        ("start", "install httpfs; load httpfs;", "setup"),
        ("start", "{% do run_query('set global timezone = 1') %}", "setup"),
        ("start", "create or replace secret s (type s3)", "setup"),
        ("start", "use role {{ target.role }};", "setup"),
        ("start", "/* zone */ set time zone 'UTC'", "setup"),
        ("start", "load {{ var('extension') }}", "setup"),
        ("start", "{% call statement('s') %}set role analytics{% endcall %}", "setup"),
        ("start", 'update "audit"."runs" set n = n + 1', "start"),
        ("start", "insert into log values ('attach files; set sail')", "start"),
        ("start", "truncate staging; insert into audit values ('{{ run_started_at }}')", "start"),
        ("end", "insert into audit values ('{{ invocation_id }}'); drop table staging", "end"),
        ("end", "delete from locks where id = '{{ invocation_id }}'", "teardown"),
        ("end", "{{ grant() }} -- results", "end"),
        ("end", "update runs set ended = now() where at = '{{ run_started_at }}'", "teardown"),
        ("end", "{{ graph.addon }}", "teardown"),
        ("end", "{% for schema in schemas %}grant usage on {{ schema }};{% endfor %}", "report"),
        ("end", "{% if execute %}{{ addon.outer() }}{% endif %}", "report"),
        ("end", "{{ narrow() }}", "report"),
    ],
)
def test_a_hook_runs_once_unless_it_belongs_to_its_process(when, code, kind):
    assert kinds((when, code)) == [kind]


def test_the_table_that_a_report_needs_is_made_before_it():
    create = ("end", "create table if not exists log (n int)")
    assert kinds(create, ("end", "vacuum"), ("end", "{{ results }}"), create) == ["teardown", "end", "report", "end"]
