- id: dagwright-check
  name: dagwright check
  description: Finds every problem in YAML DAGs.
  entry: dagwright check
  # Checking imports the project's operators and functions, so it runs in the project's own environment.
  language: system
  # One file can break another, through defaults, a DAG id or a function's signature.
  pass_filenames: false
  files: (?i)\.(ya?ml|py)$
