import json

import jsonschema
import pytest
from commands import ROOT

from enginegate.checks.jobs import jobs
from enginegate.config.file import schema_text
from enginegate.config.load import load
from enginegate.parsing.document import Document
from enginegate.util.errors import UsageError

MATRIX = """\
engines: [0.30.0, 0.31.0]
baseline: 0.30.0
models: [kimi_k2]
suites: [enforcement]
flags:
  default:
  strict: --tool-strict-level parameter
exclude:
  - {engines: 0.30.0, flags: strict}
"""


def test_cells_have_readable_ids_and_exclusions_apply(write):
    names = [job.name for job in jobs(load(write("matrix.yaml", MATRIX)))]
    assert names == [
        f"test_grid[{cell}{reasoning}]"
        for cell in ("0.30.0-kimi_k2", "0.31.0-kimi_k2", "0.31.0-kimi_k2-strict")
        for reasoning in ("", "-reasoning")
    ]


def test_flags_that_the_baseline_lacks_are_compared_with_its_first_set(write):
    plan = load(write("matrix.yaml", MATRIX))
    assert plan.counterpart(plan.deployments()[-1]).label == "0.30.0-kimi_k2"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + MATRIX.encode(),
        MATRIX.replace("\n", "\r\n").encode(),
        MATRIX.encode("utf-16"),
        MATRIX.encode("utf-16-le"),
        MATRIX.replace("0.30.0", "0.30"),
        MATRIX.replace("0.31.0", "v0.31.0"),
        MATRIX.replace("--tool-strict-level parameter", "[--tool-strict-level, parameter]"),
        MATRIX.replace("--tool-strict-level parameter", '["--tool-strict-level parameter"]'),
    ],
)
def test_a_matrix_means_the_same_however_it_was_saved(write, saved):
    assert load(write("my matrix.yaml", saved)) == load(write("my matrix.yaml", MATRIX))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("baseline:", "basline:", r":2:1: unknown key 'basline'. Did you mean 'baseline'\?"),
        ("[kimi_k2]", "[hermes, kimi-k2]", r":3:18: unknown format .* Did you mean 'kimi_k2'\?"),
        ("[enforcement]", "[enforcment]", r":4:10: unknown suite .* Did you mean 'enforcement'"),
        ("baseline: 0.30.0", "baseline: 0.29.0", r":2:1: '0.29.0' is not in this matrix"),
        ("flags: strict}", "flags: strikt}", r":9:23: 'strikt' .* Did you mean 'strict'\?"),
        ("0.31.0]", "0.19.0]", r":1:19: vLLM 0.19.0 is older than 0.23.0"),
        ("0.31.0]", "0.30]", r":1:19: '0.30.0' is here twice"),
        ("  default:", "\tdefault:", r":6:1: not valid YAML.*spaces, not tabs"),
        (
            "suites: [enforcement]",
            "depth: ful",
            r":4:1: depth cannot be 'ful'. Did you mean 'full'",
        ),
        ("suites:", "models:", r":4:1: not valid YAML: found duplicate key \"models\". Keep one"),
        ("suites: [enforcement]", "accept: [{id: x, reason: y}]", r":4:10: say where this is"),
        ("suites: [enforcement]", "accept: [{id: x, cases: y}]", r":4:10: the key 'reason' is"),
        ("level parameter", "level 'a", r":7:3: cannot split these flags"),
    ],
)
def test_an_error_names_the_line_the_column_and_the_cure(write, old, new, message):
    with pytest.raises(UsageError, match=rf"matrix\.yaml{message}"):
        load(write("matrix.yaml", MATRIX.replace(old, new)))


def test_aliases_that_explode_or_loop_are_refused(write):
    laughs = "a0: &a0 [x]\n" + "".join(
        f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
    )
    for text, message in ((laughs, "expands to over"), ("a: &a [*a]", "in itself")):
        with pytest.raises(UsageError, match=message):
            Document.read(write("file.yaml", text))


def test_the_published_schema_is_current_and_takes_what_the_loader_takes(write):
    assert (ROOT / "docs/matrix.schema.json").read_text() == schema_text()
    shipped = [ROOT / "matrix.yaml", ROOT / "fixtures/starter-matrix.yaml"]
    for path in (*shipped, write("matrix.yaml", MATRIX)):
        load(path)
        jsonschema.validate(Document.read(path).data, json.loads(schema_text()))
