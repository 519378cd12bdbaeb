shop:
  target: dev
  outputs:
    dev:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('WAREHOUSE_PORT') | as_number }}"
      dbname: "{{ env_var('WAREHOUSE_DATABASE') }}"
      user: postgres
      password: ""
      schema: "{{ env_var('SCENE') }}"
      threads: 1
