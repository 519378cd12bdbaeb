"""Ways to look at the language and at a DAG: the schema, pictures, and where values come from."""
