-- Whoever holds this lock keeps dbt in mid-build.
{{ config(pre_hook="select pg_advisory_xact_lock_shared(2, hashtext('{{ var(\"partition\", \"\") }}'))") }}
select partition, 1 * value as value from {{ ref("staged") }} where partition = '{{ var("partition", "") }}'
