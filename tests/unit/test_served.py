"""Probes, GPU leases and launch recipes, on what no machine here can produce on demand."""

import dataclasses
import json
import threading
import time
from types import SimpleNamespace

import pytest
from commands import ENGINEGATE, ROOT, run
from enginegate.suites.enforcement import probes
from invented import NOTHING, chat_body

from enginegate.adapters import launch_recipes
from enginegate.checks import Context, all_checks
from enginegate.checks.builders import unit
from enginegate.config import direct
from enginegate.engines import container_files, containers, gpus
from enginegate.model.cases import Server
from enginegate.model.cell import Cell
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation
from enginegate.model.squares import Square
from enginegate.util.errors import CouldNotRun, UsageError

REQUIRED = Square("required", "unset")


def seen(case, spelled="", **reply):
    """Tokens are split at `|`, and one that ends in `^` had masked alternatives."""
    body = json.loads(chat_body(False, **reply))
    body["choices"][0]["logprobs"] = {
        "content": [
            {"token": t.rstrip("^"), "top_logprobs": [{"logprob": -9999 if "^" in t else -1}]}
            for t in spelled.split("|")
        ]
    }
    return {case.id: Observation(case=case, exchange=Exchange(status=200, body=json.dumps(body)))}


@pytest.mark.parametrize(
    ("control", "spelled", "bounds"),
    [
        ("{^", 'set_unit^|", {"^|unit^|": "^|c^', {"masked logprobs": (2, 2)}),
        ("{^", 'set_unit^|", {"^|unit|": "|c', {"masked logprobs": (1, 1)}),
        ("{^", 'set_unit|", {"|unit|": "|c', {"masked logprobs": (0, 0)}),
        ("{^", 'set_unit^|", {|"unit^|": "|c', {"masked logprobs": (1, 2)}),
        ("{", 'set_unit|", {"|unit|": "|c', {}),
    ],
)
def test_a_valid_reply_proves_nothing_and_silence_needs_a_control(control, spelled, bounds):
    observed = seen(probes.logprobs_control(), control)
    observed |= seen(probes.tempting(REQUIRED, "logprobs"), spelled, calls=[unit("c")])
    assert probes.evidence(REQUIRED, observed) == bounds


@pytest.mark.parametrize(
    ("spelled", "bounds"),
    [
        ('I could call |set_unit| with "|unit|": "|c', {}),
        (
            '<tool_call>\n{"name": "|set_unit|", "arguments": {"|unit|": "|c',
            {"masked logprobs": (0, 0)},
        ),
    ],
)
def test_prose_that_names_a_tool_and_a_key_is_no_call(spelled, bounds):
    square, text = Square("auto", "true"), spelled.replace("|", "")
    observed = seen(probes.logprobs_control(), "{^")
    observed |= seen(probes.tempting(square, "logprobs"), spelled, text=text)
    assert probes.evidence(square, observed) == bounds


def test_an_invalid_call_that_came_back_outweighs_the_masks():
    square, plan = Square("required", "true"), direct.check("http://127.0.0.1:9", NOTHING)
    observed = seen(probes.logprobs_control(), "{^")
    spelled = 'set_unit^|", {"^|unit^|": "^|kelvin^'
    observed |= seen(probes.tempting(square, "logprobs"), spelled, calls=[unit("kelvin")])
    context = Context(plan, plan.deployments()[0])
    results = all_checks()["probes"].grade(list(observed.values()), context)
    assert [each.fault.kind for each in results if each.fault] == ["arguments-unconstrained"]


@pytest.mark.parametrize(
    ("reply", "most"),
    [
        ({"calls": [unit("kelvin")]}, 1),
        ({"text": "No."}, 0),
        ({"text": "No", "finish_reason": "length"}, 2),
    ],
)
def test_a_violation_is_conclusive_without_any_control(reply, most):
    found = probes.evidence(REQUIRED, seen(probes.tempting(REQUIRED, "logprobs"), **reply))
    assert found.get("a tempting prompt", probes.Bounds()).high == most


@pytest.mark.parametrize(
    ("reply", "bounds"),
    [
        ({"calls": [unit("c")]}, (2, 2)),
        ({"text": '{"name": "set_unit", "arguments": {"zzzzzz', "finish_reason": "length"}, (1, 1)),
        ({"text": "zzzzzz", "finish_reason": "length"}, (0, 2)),
    ],
)
def test_a_biased_token_floods_where_the_model_is_free(reply, bounds):
    observed = seen(probes.logprobs_control().but(id="probe/bias"), text="zzzz")
    observed |= seen(probes.tempting(REQUIRED, "bias"), **reply)
    assert probes.evidence(REQUIRED, observed).get("logit_bias", probes.Bounds()) == bounds


@pytest.fixture
def cards(monkeypatch, tmp_path):
    used = dict.fromkeys(["GPU-a", "GPU-b", "GPU-c"], 0)
    monkeypatch.setenv(gpus.LOCKS_VARIABLE, str(tmp_path / "locks"))
    monkeypatch.setattr(gpus, "memory_used", lambda: dict(used))
    monkeypatch.setattr(gpus, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(gpus, "PATIENCE_SECONDS", 0.2)
    return used


def test_cells_share_no_card_and_leave_a_strangers_alone(cards):
    cards["GPU-a"] = 40_000
    leases = [gpus.Lease(1), gpus.Lease(1)]
    assert [lease.cards for lease in leases] == [["GPU-b"], ["GPU-c"]]
    for lease in leases:
        lease.release()
    with pytest.raises(CouldNotRun, match="other programs kept 1 of them"):
        gpus.Lease(3)
    with pytest.raises(CouldNotRun, match="needs 4 GPUs, and this machine shows 3"):
        gpus.Lease(4)


def test_a_large_cell_is_not_overtaken_and_waits_for_memory_to_be_freed(cards, monkeypatch):
    monkeypatch.setattr(gpus, "PATIENCE_SECONDS", 60)
    first, order = gpus.Lease(1), []
    cards["GPU-a"] = 70_000

    def lease(count):
        held = gpus.Lease(count)
        order.append((count, cards["GPU-a"]))
        held.release()

    threads = [threading.Thread(target=lease, args=(count,)) for count in (3, 1)]
    for step in (threads[0].start, threads[1].start, first.release):
        step()
        time.sleep(0.3)
    assert order == []
    cards["GPU-a"] = 0
    for thread in threads:
        thread.join()
    assert sorted(order) == [(1, 0), (3, 0)]


def test_nvidia_smi_is_read_and_narrowed_to_the_visible_cards(write, monkeypatch):
    program = write("bin/nvidia-smi", "#!/bin/sh\necho '0, GPU-a, 5'; echo '1, GPU-b, 9000'")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert gpus.memory_used() == {"GPU-b": 9000}


@pytest.mark.parametrize(
    ("visible", "busy"),
    [
        ("GPU-a1", {"GPU-a1b2": False}),
        ("MIG-7", {"MIG-7": False}),
        ("1,2", {"GPU-c": True, "GPU-d": False}),
    ],
)
def test_short_uuids_mig_devices_and_cards_without_a_memory_figure(
    write, monkeypatch, visible, busy
):
    cards = "echo '0, GPU-a1b2, 5'; echo '1, GPU-c, [N/A]'; echo '2, GPU-d, [N/A]'"
    program = write(
        "bin/nvidia-smi", f"#!/bin/sh\ncase $1 in *apps*) echo GPU-c;; *) {cards};; esac"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert {card: used > gpus.IDLE_MIB for card, used in gpus.memory_used().items()} == busy


def test_podman_is_asked_for_gpus_by_cdi(monkeypatch):
    podman = SimpleNamespace(version=lambda: {"Components": [{"Name": "Podman Engine"}]})
    monkeypatch.setattr(containers, "client", lambda: podman)
    (request,) = containers.gpu_requests(["GPU-a"])
    assert (request["Driver"], request["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=GPU-a"])


def test_the_blobs_of_a_hub_snapshot_are_mounted_with_it(tmp_path, write):
    blob, snapshot = write("blobs/1f", "weights"), write("snapshots/main/README", "").parent
    (snapshot / "model.safetensors").symlink_to("../../blobs/1f")
    assert list(container_files.with_link_targets(snapshot)) == [snapshot, blob]


def served(written, **settings):
    described = dict.fromkeys(direct.MODEL_OPTIONS) | {
        "weights": "org/model",
        "trust_remote_code": False,
    }
    plan = direct.with_model(direct.check(written, direct.Settings(**settings)), [], described)
    return Cell(plan.deployments()[0], Server())


@pytest.mark.parametrize(
    ("recipe", "args", "command", "count"),
    [
        ("vllm", "-tp 4 --pipeline-parallel-size=2", "vllm serve org/model --enable-auto", 8),
        (
            "sglang",
            "--tp 2",
            "sglang.launch_server --model-path org/model --tool-call-parser qwen",
            2,
        ),
        ("vllm", "-tp 2 -pcp 2", "vllm serve", 4),
        ("sglang", "--tp 8 --dp 8 --enable-dp-attention", "sglang.launch_server", 8),
        ("tensorrt-llm", "--tp_size 8", "trtllm-serve org/model --tool_parser qwen3", 8),
        ("llama.cpp", "--port 1 --api-key k", "llama-server --hf-repo org/model --jinja --host", 1),
    ],
)
def test_each_engine_is_launched_in_its_own_way(recipe, args, command, count):
    cell = served("docker:image:1", recipe=recipe, args=args.split())
    assert command in " ".join(launch_recipes.command(cell))
    assert (launch_recipes.gpu_count(cell), cell.evidence) == (count, "served")


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ("sglang", "-parser deepseekv4 --reasoning-parser deepseek-v4 --trust-remote-code"),
        ("tensorrt-llm", "--reasoning_parser deepseek_v4 --trust_remote_code"),
    ],
)
def test_reasoning_and_remote_code_are_asked_for_in_each_engines_words(recipe, words):
    deployment = served("docker:image:1", recipe=recipe).deployment
    model = deployment.model.model_copy(update={"format": "deepseek_v4", "trust_remote_code": True})
    cell = Cell(dataclasses.replace(deployment, model=model), Server(reasoning=True))
    assert words in " ".join(launch_recipes.command(cell))


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_url_may_end_in_v1(path):
    assert served(f"http://127.0.0.1:9{path}").engine.source.location == "http://127.0.0.1:9"


def test_one_kind_of_model_never_stands_in_for_another():
    with pytest.raises(UsageError, match="cannot be compared"):
        direct.diff("0.30.0", "http://127.0.0.1:9", NOTHING, NOTHING, NOTHING).check_evidence()


def test_plan_prices_the_gpu_profile_and_the_default_needs_no_gpu():
    assert " 0.0 GPU-hours" in run([*ENGINEGATE, "plan"], ROOT).expect(0).text
    priced = run([*ENGINEGATE, "plan", "--profile", "gpu", "--start-minutes", "30"], ROOT).expect(0)
    assert "79 starts" in priced.text
    assert "8.1 GPU-hours" in priced.text
