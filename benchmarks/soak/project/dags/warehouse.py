"""The table `facts`, which has one number for each partition of each DAG."""

import os
from contextlib import closing, contextmanager

import psycopg2


@contextmanager
def transaction():
    with closing(psycopg2.connect(os.environ["WAREHOUSE_URL"])) as connection, connection:
        yield connection.cursor()


def put(cursor, dag, partition, value):
    cursor.execute(
        "insert into facts values (%s, %s, %s) on conflict (dag, partition) do update set value = excluded.value",
        [dag, partition, value],
    )


def load(scored, ts_nodash):
    with transaction() as cursor:
        put(cursor, "orders", ts_nodash, scored["value"])
