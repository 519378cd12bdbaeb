name: traffic
profile: traffic
flags:
  send_anonymous_usage_stats: false
