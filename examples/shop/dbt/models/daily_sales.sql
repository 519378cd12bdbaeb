{{ config(materialized='table') }}

select
    day,
    count(*) as orders,
    count(*) filter (is_held) as held,
    sum(amount) filter (not is_held) as revenue
from {{ ref('orders') }}
group by day
