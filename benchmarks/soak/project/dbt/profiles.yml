shop:
  target: night
  outputs:
    night:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('WAREHOUSE_PORT') | as_number }}"
      dbname: "{{ env_var('WAREHOUSE_DATABASE') }}"
      user: postgres
      password: ""
      schema: public
      threads: 1
      connect_timeout: 60
