traffic:
  target: local
  outputs:
    local: {type: duckdb, path: traffic.duckdb, settings: {TimeZone: UTC}}
