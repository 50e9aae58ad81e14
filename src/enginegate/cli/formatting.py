"""`format`: list the formats, or print one as a file."""

from typing import Any

import click

from enginegate.cli import options


@click.command("format")
@click.argument("name", required=False)
@options.format_sources()
def format_(name: str | None, **given: Any) -> None:
    """Print a format as a file that --format takes. With no arguments, list them all.

    Give its NAME, or derive it with --parser and either --chat-template or --tokenizer.
    """
    from enginegate import formats
    from enginegate.config import own_format
    from enginegate.config.models import one_model

    if name in (None, formats.ALL) and not any(given.values()):
        for each in map(formats.get, formats.names()):
            thinking = each.thinking.parser if each.thinking else "-"
            default = "default" * (each.name in formats.defaults())
            click.echo(f"{each.name:<24} {each.tool_parser:<24} {thinking:<24} {default}".rstrip())
        return
    model = one_model(name, given)
    written = formats.as_data(formats.of(model))
    written |= {"parser": model.parser} if model.parser not in (None, written["name"]) else {}
    click.echo(own_format.as_yaml(written), nl=False)


COMMANDS = (format_,)
