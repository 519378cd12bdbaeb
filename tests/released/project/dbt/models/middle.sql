-- Waits while its scene's lock is held, and fails while its scene is listed as broken.
select
    id,
    pg_advisory_xact_lock(hashtext('{{ target.schema }}'))::text as waited,
    1 / (select 1 - count(*) from scene.broken where scene = '{{ target.schema }}') as lucky
from {{ ref('first') }}
