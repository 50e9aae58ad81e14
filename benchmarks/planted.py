"""Test the tester: plant each change of a batch in an engine, and run `diff` or `fuzz`."""

import argparse
import difflib
import json
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import BaseModel
from ruamel.yaml import YAML

from enginegate import formats
from enginegate.engines import forks, source
from enginegate.plugin.session import default_workers

RELEASE = "0.35.0"
DEPTHS = ("quick", "full")
ALL_FORMATS = "all-formats"
FUZZ = "fuzz"
FUZZ_OPTIONS = ("--minutes", "3", "--seed", "1", "--fresh")
FOUND = "fuzzing found"


class Edit(BaseModel):
    file: str
    find: str
    put: str


class Change(BaseModel):
    id: str
    area: str
    format: str
    effect: str
    edits: list[Edit]

    def patch(self, engine: str = RELEASE) -> str:
        project = source.project_of(engine, Path())
        tree = forks.release_files(engine.removeprefix(project.prefix), project)
        for edit in self.edits:
            if (tree / edit.file).read_text().count(edit.find) != 1:
                raise ValueError(f"{self.id}: {edit.file} must hold {edit.find!r} exactly once")
        return as_patch(self.edits, tree)


def as_patch(edits: list[Edit], tree: Path) -> str:
    lines: list[str] = []
    for name in dict.fromkeys(edit.file for edit in edits):
        before = after = (tree / name).read_text()
        for edit in (edit for edit in edits if edit.file == name):
            if edit.find not in after:
                raise ValueError(f"{name} does not hold {edit.find!r}")
            after = after.replace(edit.find, edit.put)
        old, new = (text.splitlines(keepends=True) for text in (before, after))
        lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
    return "".join(lines)


class Batch(BaseModel):
    engine: str = RELEASE
    faults: list[Change]
    harmless: list[Change]
    suite: str | None = None
    """The only suite to run, if the batch was written to test one."""

    @classmethod
    def read(cls, path: Path) -> "Batch":
        return cls.model_validate(YAML(typ="safe").load(path))


def _run(command: list[str], stop_at: str | None = None) -> tuple[int, str]:
    """Return the exit status and standard error. Interrupt at the first line with `stop_at`."""
    said = ""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr or ():
            if stop_at and stop_at in line and stop_at not in said:
                process.send_signal(signal.SIGINT)
            said += line
    return process.returncode, said


def part_of_all_formats(name: str) -> list[str]:
    """Return the formats of a short run that tests `name` as a run of all default formats does."""
    first, *others = formats.defaults()
    return [first, name] if name in others else [first]


def try_change(change: Change, depth: str, out: Path, batch: Batch) -> tuple[str, str]:
    """Return the verdict, and what it rests on."""
    if depth != ALL_FORMATS:
        return _try_on([change.format], change, depth, out, batch)
    if change in batch.faults:  # what a part of the run catches, the whole run catches too
        verdict, cause = _try_on(part_of_all_formats(change.format), change, "quick", out, batch)
        if verdict == "regressed":
            return verdict, cause
    # No format is named: it is an error to name one in which the batch's suite has no case.
    return _try_on([], change, "quick", out, batch)


def _try_on(
    names: list[str], change: Change, depth: str, out: Path, batch: Batch
) -> tuple[str, str]:
    folder = out / f"{change.id}-{depth}"
    folder.mkdir(parents=True, exist_ok=True)
    patch, report = folder / "change.patch", folder / "summary.json"
    patch.write_text(change.patch(batch.engine))
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "enginegate", FUZZ if depth == FUZZ else "diff"]
    command += [batch.engine, batch.engine, "--no-remedy", "--candidate-patch", str(patch)]
    command += ["-n", "1", "--out", str(folder)]
    command += ["--format", ",".join(names)] if names else []
    started = time.monotonic()
    if depth == FUZZ:
        status, said = _run([*command, *FUZZ_OPTIONS], stop_at=FOUND)
        if status != 1 and FOUND in said:  # what it stopped for was not confirmed
            status, said = _run([*command, *FUZZ_OPTIONS])
    else:
        suite = ["--suite", batch.suite] if batch.suite else []
        status, said = _run([*command, "--depth", depth, *suite])
    if not report.exists():
        return "error", said.strip().rpartition("\n")[2]
    summary = json.loads(report.read_bytes())
    if summary["verdict"] == "pass" and summary["engines"][1]["never_executed"]:
        return "unreached", "no request ran the changed lines"
    failing = [finding["id"] for finding in summary["findings"] if finding["fails"]]
    more = f" and {len(failing) - 2} more" * (len(failing) > 2)
    more += f" ({time.monotonic() - started:.0f} s)" * (depth == FUZZ)
    return summary["verdict"], ", ".join(failing[:2]) + more


def try_all(changes: list[Change], depth: str, out: Path, batch: Batch) -> dict[str, str]:
    # Each format's baseline is recorded once, by its first change, so those go first.
    firsts = {change.format: change for change in reversed(changes)}.values()
    ordered, verdicts = sorted(changes, key=lambda change: change not in firsts), {}
    with ThreadPoolExecutor(max(1, default_workers() // (1 + (depth == FUZZ)))) as lanes:
        tried = lanes.map(lambda change: try_change(change, depth, out, batch), ordered)
        for change, (verdict, cause) in zip(ordered, tried, strict=True):
            verdicts[change.id] = verdict
            print(f"{depth:<13}{verdict:<13}{change.id}  {cause}", flush=True)
    return verdicts


def score(batch: Batch, depth: str, verdicts: dict[str, str]) -> bool:
    caught = [verdicts[each.id] == "regressed" for each in batch.faults if each.id in verdicts]
    passed = [verdicts[each.id] == "pass" for each in batch.harmless if each.id in verdicts]
    print(
        f"{depth} caught {sum(caught)} of {len(caught)} faults, "
        f"and passed {sum(passed)} of {len(passed)} harmless changes.\n"
    )
    return all([*caught, *passed])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch", type=Path, help="a file of benchmarks/faults")
    parser.add_argument("ids", nargs="*", help="only these changes")
    parser.add_argument(
        "--depth",
        choices=(*DEPTHS, ALL_FORMATS, FUZZ),
        help="only this depth, quick on all default formats, or the fuzzer. "
        "Left out: quick, and then full on what quick missed",
    )
    parser.add_argument("--out", type=Path, help="keep the patches and runs here")
    given = parser.parse_intermixed_args()
    batch = Batch.read(given.batch)
    every = [*batch.faults, *batch.harmless]
    if unknown := set(given.ids) - {change.id for change in every}:
        parser.error(f"{given.batch} has no change {unknown.pop()}")
    left = [change for change in every if not given.ids or change.id in given.ids]
    verdicts: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for depth in [given.depth] if given.depth else DEPTHS:
            verdicts |= try_all(left, depth, given.out or Path(scratch), batch)
            flawless = score(batch, depth, verdicts)
            left = [c for c in left if c in batch.harmless or verdicts[c.id] != "regressed"]
    return 0 if flawless else 1


if __name__ == "__main__":
    sys.exit(main())
