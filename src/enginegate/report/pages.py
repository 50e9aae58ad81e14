"""Rendering a template into one HTML file that needs nothing else, and runs no script but ours."""

import base64
import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from enginegate.report import wording

TEMPLATES = Path(__file__).with_name("templates")
LONGEST_TEXT = 6000
MOST_ROWS = 300
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def cut(text: str) -> str:
    more = len(text) - LONGEST_TEXT
    return text if more <= 0 else f"{text[:LONGEST_TEXT]}\n... and {more:,} more characters"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "pretty": lambda value: json.dumps(value, indent=1, ensure_ascii=False),
        "cut": cut,
        "some": wording.some,
    }
    script = (TEMPLATES / "report.js").read_text(encoding="utf-8")
    environment.globals |= {
        "most_rows": MOST_ROWS,
        "style": Markup((TEMPLATES / "style.css").read_text(encoding="utf-8")),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def render_part(path: Path, **values: Any) -> Markup:
    """Render a template outside our template folder. It may import our macros."""
    return Markup(_environment().from_string(path.read_text(encoding="utf-8")).render(**values))


def render(template: str, **values: Any) -> str:
    page = _environment().get_template(template).render(**values)
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), page)
