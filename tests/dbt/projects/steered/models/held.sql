-- Waits while the test holds the lock, and fails while the sequence `luck` is below 1.
select id, pg_advisory_xact_lock(1)::text as waited, 1 / (nextval('luck') > 0)::int as lucky from {{ ref('first') }}
