"""Small random dbt projects on PostgreSQL, and all that a build of one leaves in the warehouse."""

import json
import random

import yaml

from tests.dbt.support import Database, write_files

NAMES = ["orders", "umsätze", "load", "load_1", "dbt_build", "done", "postgres_users", "info"]
BATCHES = "incremental_strategy='microbatch', event_time='at', batch_size='day', begin='2026-03-01', unique_key='at'"
PROFILE = {"type": "postgres", "host": "127.0.0.1", "user": "postgres", "schema": "built", "threads": 2} | {
    "port": "{{ env_var('PORT') | as_number }}",
    "dbname": "{{ env_var('DATABASE') }}",
    # dbt blanks this word out of its log, and so out of a model's name.
    "password": "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}",
}
# Two processes may run these at once.
_TURN = "begin; select pg_advisory_xact_lock(1); {}; commit"
# What the end hooks leave is lost when a table is rebuilt.
HOOKS = {
    "plain start": ("on-run-start", "update raw.state set started = 1"),
    "plain end": ("on-run-end", _TURN.format("grant select on all tables in schema built to pg_monitor")),
    "keeps state": ("on-run-start", "{% if execute %}{% do graph.setdefault('cache', {'word': 'seen'}) %}{% endif %}"),
    "reads results": (
        "on-run-end",
        _TURN.format(
            "{% for each in results if each.node.resource_type == 'model' and each.status == 'success' %}"
            "comment on table {{ each.node.relation_name }} is '{{ graph.get('cache', {}).get('word') }}';"
            "{% endfor %} select 1"
        ),
    ),
}


class RandomProject:
    """Every table's rows follow from `raw.state`. A node fails while its name is in `raw.broken`."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.models = rng.sample(NAMES, rng.randint(3, 4))
        self.files, self.breakable, tests = {}, [], []
        for position, name in enumerate(self.models):
            parents = rng.sample(self.models[:position], rng.randint(min(position, 1), min(position, 2)))
            kind = rng.choice(["table", "table", "incremental", "microbatch", "ephemeral" if position else "table"])
            self.files[f"models/{name}.sql"] = _model(name, parents, kind, position)
            if kind != "ephemeral":
                self.breakable.append(name)
                tests += [[name]] * (rng.random() < 0.4)
        tests += [self.breakable[-2:]] * (rng.random() < 0.4)
        for number, parents in enumerate(tests):
            tables = ", ".join(f"{{{{ ref('{each}') }}}} t{n}" for n, each in enumerate(parents))
            self.files[f"tests/check{number}.sql"] = f"select 1 from {tables}, raw.broken where name = 'check{number}'"
            self.breakable.append(f"check{number}")

        self.checks_freshness = rng.random() < 0.5
        config = {"loaded_at_field": "loaded_at", "freshness": {"error_after": {"count": 1, "period": "day"}}}
        self.files["models/raw.yml"] = json.dumps(
            {"sources": [{"name": "raw", "tables": [{"name": "state", "config": config}]}]}
        )
        settings = {"name": "shop", "profile": "shop", "flags": {"fail_fast": rng.random() < 0.2}}
        for setting, code in (hook for hook in HOOKS.values() if rng.random() < 0.7):
            settings.setdefault(setting, []).append(code)
        self.files["dbt_project.yml"] = yaml.safe_dump(settings)
        self.files["profiles.yml"] = json.dumps({"shop": {"target": "t", "outputs": {"t": PROFILE}}})

    def write(self, folder):
        return write_files(folder, self.files)


def _model(name, parents, kind, position):
    config = {
        "incremental": "materialized='incremental', unique_key='at', incremental_strategy='delete+insert'",
        "microbatch": f"materialized='incremental', {BATCHES}",
    }.get(kind, f"materialized='{kind}'")
    terms = [f"(select sum(n) from {{{{ ref('{each}') }}}})" for each in parents]
    value = " + ".join(terms or ["(select input + started from {{ source('raw', 'state') }})"])
    day = "{{ model.batch.event_time_start if model.batch else '2026-03-01' }}"
    luck = f"1 / (select 1 - count(*) from raw.broken where name = '{name}')"
    return f"{{{{ config({config}) }}}} select timestamp '{day}' as at, ({value} + {position}) * ({luck}) as n"


class Warehouse(Database):
    def __init__(self, postgres, data=1):
        super().__init__(postgres)
        self.env = {"PORT": str(postgres.port), "DATABASE": self.url.rpartition("/")[2]}
        self.env["DBT_ENV_SECRET_PASSWORD"] = "postgres"
        self.sql(f"""
            create schema raw;
            create schema built;
            create table raw.broken (name text);
            create table raw.state as select {data} as input, 0 as started, now() as loaded_at;
        """)

    def contents(self):
        """Each table's rows, grants and comment."""
        tables = self.sql("""
            select relname, has_table_privilege('pg_monitor', oid, 'select'), obj_description(oid) from pg_class
            where relnamespace = 'built'::regnamespace and relname not like '%\\_\\_dbt\\_%'
        """)
        return {name: (self.sql(f'select * from built."{name}" order by 1'), *effects) for name, *effects in tables}
