# yaml-language-server: $schema=matrix.schema.json
# Every engine runs with every model and every set of flags.

engines:
  - 0.30.0 # what you deploy today
  - source: 0.31.0 # what you want to deploy
    # Without this flag, 0.31.0 stops enforcing the schemas of tools that do not say `strict`.
    args: --tool-strict-level parameter

baseline: 0.30.0

models:
  - format: hermes # your --tool-call-parser

suites: [enforcement] # leave this out to run them all

# demand: # fail, whatever the baseline does, unless these squares have this level
#   - {level: arguments, tool_choice: [required, named]}

# accept: # findings that should not fail the run
#   - id: enforcement.arguments-unconstrained
#     reason: All of our clients send strict.
#     engines: [0.31.0]
