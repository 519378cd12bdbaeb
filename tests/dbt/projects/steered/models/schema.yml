sources:
  - name: outside
    schema: public
    tables:
      - name: left_input
        config:
          loaded_at_field: loaded_at
          freshness: {error_after: {count: 1, period: day}}
      - name: right_input
