"""Code that runs in the engine's interpreter. It imports nothing else of enginegate.

Only it may import an engine, xgrammar or torch. Each engine has a folder, named as its package,
whose `startup` module the launcher calls.
"""

INSIDE = "enginegate_inside"
"""This package's import name in the engine's interpreter."""
WEIGHTS_VARIABLE = "ENGINEGATE_REAL_WEIGHTS"
SCRIPT_FIELD = "enginegate_script"
"""The request field with the script, for an engine in which we can read any field."""
NOT_PASSED_ON = "(applied by the front end)"
"""In a trace, the value of a sampling parameter that this engine's worker is never told."""
