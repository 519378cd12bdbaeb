sources:
  - name: scoring
    schema: main
    tables: [{name: scored_orders}]

models:
  - name: orders
    columns:
      - name: id
        data_tests: [unique, not_null]

exposures:
  - name: sales_report
    type: dashboard
    owner: {name: Sales}
    depends_on: ["ref('daily_sales')"]
