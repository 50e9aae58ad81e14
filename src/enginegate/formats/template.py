"""Chat templates: one shared Jinja body, preceded by each format's markup as variables."""

import dataclasses
import json

from enginegate.formats.base import Format
from enginegate.util.files import bundled


def chat_template(format: Format, *, show_ids: bool = True) -> str:
    """Build a format's template. `show_ids` puts call ids in the prompt, for its snapshot."""
    settings = {
        "turns": dataclasses.asdict(format.turns),
        "markup": dataclasses.asdict(format.markup),
        "thought": dataclasses.asdict(format.thinking) if format.thinking else {},
    }
    head = "".join(
        f"{{%- set {name} = "
        + json.dumps(
            {k: v or "" for k, v in values.items() if not isinstance(v, dict)}, ensure_ascii=False
        )
        + " -%}\n"
        for name, values in settings.items()
    )
    head += f"{{%- set show_ids = {json.dumps(show_ids)} -%}}\n"
    return head + (bundled("fixtures") / "chat-template.jinja").read_text(encoding="utf-8")
