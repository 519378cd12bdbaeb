name: shop
profile: shop
models:
  +materialized: table
  +post-hook: insert into scene.journal (scene, what) values ('{{ target.schema }}', '{{ this.name }}')
on-run-end: insert into scene.journal (scene, what) values ('{{ target.schema }}', 'end')
