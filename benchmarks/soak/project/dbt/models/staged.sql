select partition, value from public.facts where dag = 'orders' and partition = '{{ var("partition", "") }}'
