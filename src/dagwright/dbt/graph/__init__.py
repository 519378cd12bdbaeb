"""What a dbt project holds: its nodes, their order, its hooks, and when that is out of date."""
