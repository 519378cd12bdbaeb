# yaml-language-server: $schema=../dagwright.schema.json
# For every DAG in and below this folder. Choose an environment with --env, or in a deployment as the Dockerfile does.
default_args: {retries: 1, retry_delay: 1m}
environments:
  dev:
    values: {schema: scratch}
  prod:
    values: {schema: analytics}
