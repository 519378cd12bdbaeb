name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
models:
  +materialized: incremental
  +incremental_strategy: delete+insert
  +unique_key: partition
