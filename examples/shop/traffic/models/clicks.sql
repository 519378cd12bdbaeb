{{ config(event_time='clicked_at') }}

select clicked_at, page
from read_csv('../lake/clicks/*.csv', header = true, columns = {'clicked_at': 'timestamp', 'page': 'text'})
