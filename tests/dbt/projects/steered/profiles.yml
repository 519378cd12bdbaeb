steered:
  target: dev
  outputs:
    dev:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('STEERED_PORT') | as_number }}"
      dbname: "{{ env_var('STEERED_DATABASE') }}"
      user: postgres
      password: ""
      schema: public
      threads: 2
