# A PostgreSQL project that a test steers from outside, and that records all it does in the table `journal`.
name: steered
profile: steered
models:
  +materialized: table
  +post-hook: insert into journal (what) values ('{{ this.name }}')
on-run-start: insert into journal (what) values ('start')
on-run-end:
  - insert into journal (what) values ('end')
  - "{{ count_results() }}"
