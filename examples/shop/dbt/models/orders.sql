select day, id, amount, risk >= 0.5 as is_held
from {{ source('scoring', 'scored_orders') }}
