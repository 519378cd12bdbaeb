# For `dagwright run` and `dagwright dev` only. It may hold passwords, so git and Docker ignore it.
airflow:
  variables:
    - variable_name: name
      variable_value: Dagwright
  connections:
    # - conn_id: warehouse
    #   conn_type: postgres
    #   conn_host: localhost
    #   conn_port: 5432
    #   conn_schema: shop
    #   conn_login: shop
    #   conn_password: secret
  pools:
    # - pool_name: warehouse
    #   pool_slot: 2
