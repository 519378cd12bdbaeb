select 1 as id from {{ source('outside', 'left_input') }}
