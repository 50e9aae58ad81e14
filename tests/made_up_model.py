"""A model that no engine knows: its chat template, and a parser plugin for it."""

from commands import ROOT

TEMPLATE = (ROOT / "docs/example/template.jinja").read_text().removesuffix("\n")
PLUGIN = (ROOT / "docs/example/parser.py").read_text()
# It drops the sign of a number.
FAULTY_PLUGIN = PLUGIN.replace("json.loads(value)", 'json.loads(value.lstrip("-"))')
