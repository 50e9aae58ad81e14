"""Case files: a `cases` list, beside any keys that hold YAML anchors."""

from collections.abc import Sequence
from pathlib import Path

from enginegate import adapters, formats
from enginegate.model.cases import Case
from enginegate.model.cell import Model
from enginegate.parsing.config_model import ConfigModel
from enginegate.parsing.document import Document
from enginegate.util.errors import suggest


class CaseFile(ConfigModel):
    cases: tuple[Case, ...]


def read_cases(*paths: Path, models: Sequence[Model] = ()) -> tuple[Case, ...]:
    """`models` can have formats of the user's own, which a case may name."""
    known = [*formats.names(), *(model.format for model in models)]
    cases: dict[str, Case] = {}
    methods = [name for each in adapters.ADAPTERS.values() for name in each.startup.drafters]
    script_fields = {each.script_field for each in adapters.ADAPTERS.values()}
    for path in paths:
        document = Document.read(path)
        listed = document.data.get("cases") if isinstance(document.data, dict) else None
        if not listed:
            raise document.error(["cases"], "holds no cases. List them under the key `cases`.")
        for index, case in enumerate(document.validate(CaseFile, {"cases": listed}).cases):
            place = ("cases", index)
            if case.id in cases:
                raise document.error((*place, "id"), f"the id {case.id!r} is taken. Rename one.")
            if not case.wants:
                raise document.error(
                    place, f"{case.id!r} needs `wants`: what the model tries to say."
                )
            if not case.expect.model_dump(exclude_unset=True, exclude_none=True):
                raise document.error(place, f"{case.id!r} could never fail. Give it an `expect`.")
            for name in script_fields.intersection(case.request):
                message = f"`{name}` cannot be set in `request`, since it carries the script."
                raise document.error((*place, "request", name), message)
            if case.server.method not in methods:
                message = f"unknown method. {suggest(case.server.method, methods)}"
                raise document.error((*place, "server", "method"), message)
            for position, name in enumerate(case.format):
                if name not in known:
                    message = f"unknown format {name!r}. {suggest(name, known)}"
                    raise document.error((*place, "format", position), message)
            cases[case.id] = case
    return tuple(cases.values())
