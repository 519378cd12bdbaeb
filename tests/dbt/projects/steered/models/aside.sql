select {{ function('twice') }}(1) as id from {{ source('outside', 'right_input') }}
