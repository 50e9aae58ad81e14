"""`init`: writing the starter files for a user's own matrix."""

from collections.abc import Iterator
from pathlib import Path

from enginegate.config.deployment import read_serving
from enginegate.config.file import schema_text
from enginegate.config.from_serving import TEMPLATE, matrix_text, usable
from enginegate.util.errors import UsageError
from enginegate.util.files import bundled, write_atomically

SCHEMA = "matrix.schema.json"
MODULE = '''"""Brings enginegate's checks into this folder's pytest run."""

from enginegate import bundled_checks

test_engines = bundled_checks()
'''
PLUGIN = "-p enginegate.plugin"
OTHER_SETTINGS = {
    "pytest.toml": "",
    ".pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}


def write(folder: Path, serving: str | None = None, engine: str | None = None) -> Iterator[str]:
    """Write the starter files, yielding messages for the user. Existing files are kept."""
    files = {
        "matrix.yaml": (bundled("fixtures") / "starter-matrix.yaml").read_text(encoding="utf-8"),
        "test_engines.py": MODULE,
        "pytest.ini": f"[pytest]\naddopts = {PLUGIN}\n",
        SCHEMA: schema_text(),
    }
    if serving:
        if (folder / "matrix.yaml").exists():
            raise UsageError(f"{folder / 'matrix.yaml'}: exists. Move it, or give another folder.")
        files["matrix.yaml"], left_out = matrix_text(read := read_serving(serving), engine)
        files |= {TEMPLATE: read.template} if read.template else {}
        yield from (f"{read.where}: {note}" for note in usable(read).origin.notes)
        if left_out:
            yield f"Left out, since the scripted model cannot exercise them: {' '.join(left_out)}"
    if settings := _pytest_settings(folder):
        # A pytest.ini of ours would take the place of the user's own settings.
        del files["pytest.ini"]
        if "enginegate.plugin" not in settings.read_text(errors="replace"):
            yield f"kept {settings}: add `{PLUGIN}` to its addopts"
    for name, text in files.items():
        if (folder / name).exists():
            yield f"kept {folder / name}, which was there"
        else:
            write_atomically(folder / name, text)
            yield f"wrote {folder / name}"


def _pytest_settings(folder: Path) -> Path | None:
    for name, section in {"pytest.ini": "", **OTHER_SETTINGS}.items():
        path = folder / name
        if path.is_file() and section in path.read_text(errors="replace"):
            return path
    return None
