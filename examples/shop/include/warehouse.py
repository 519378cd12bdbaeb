"""Reading and writing the DuckDB file that dbt builds in."""

from pathlib import Path

import duckdb

DATABASE = Path(__file__).parents[1] / "dbt" / "shop.duckdb"


def load(table: str, rows: list[dict], ds: str) -> None:
    """Replace one day's rows, so that running a day again counts nothing twice."""
    with duckdb.connect(DATABASE) as database:
        database.begin()
        database.execute(f'create table if not exists "{table}" (day date, id int, amount decimal(9, 2), risk double)')
        database.execute(f'delete from "{table}" where day = ?', [ds])
        for row in rows:
            database.execute(f'insert into "{table}" values (?, ?, ?, ?)', [ds, row["id"], row["amount"], row["risk"]])
        database.commit()


def show(table: str) -> None:
    with duckdb.connect(DATABASE, read_only=True) as database:
        print(database.table(table).order("all"))
