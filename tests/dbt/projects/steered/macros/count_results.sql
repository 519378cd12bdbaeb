{% macro count_results() %}
  insert into journal (what) values ('results {{ results | length }}')
{% endmacro %}
