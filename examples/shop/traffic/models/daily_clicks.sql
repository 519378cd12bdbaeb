-- A microbatch model, so each run builds only its own day.
{{ config(
    materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2026-03-01'
) }}

select date_trunc('day', clicked_at)::timestamp as day, count(*) as clicks, now() as built_at
from {{ ref('clicks') }}
group by 1
