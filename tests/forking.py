"""Forks of real releases, made by editing their sources."""

import shutil

from planted import Edit, as_patch

from enginegate import adapters
from enginegate.engines import forks

REGISTRY = "vllm/tool_parsers/structural_tag_registry.py"
# 0.30.0 leaves an `auto` request without a strict tool unconstrained. This fork does not.
CONSTRAIN_EVERYTHING = (
    REGISTRY,
    'if tool_choice == "auto" and not _any_tool_strict(tools):',
    'if tool_choice == "auto" and not tools:',
)


def edited(release, name, old, new):
    text = (forks.release_files(release) / name).read_text()
    assert old in text
    return text, text.replace(old, new)


def checkout(folder, release, *edits):
    shutil.copytree(
        forks.release_files(release) / "vllm",
        folder / "vllm",
        ignore=forks.not_source(adapters.DEFAULT.project),
    )
    for edit in edits:
        (folder / edit[0]).write_text(edited(release, *edit)[1])
    return folder


def patch(path, release, *edits):
    listed = [Edit(file=name, find=old, put=new) for name, old, new in edits]
    path.write_text(as_patch(listed, forks.release_files(release)))
    return path
