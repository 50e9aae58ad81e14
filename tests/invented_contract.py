"""An engine for the contract suite whose every reply is made up."""

import json

from enginegate.suites.contract import metrics
from enginegate.suites.contract.probes import OPENAPI, ProbeName

from enginegate.model.exchange import Exchange
from enginegate.model.records import Batch, Observation, Trace

JSON = {"content-type": "application/json"}
EVENTS = {"content-type": "text/event-stream"}
LISTS = {"choices": [], "output": [], "content": []}
METRICS = """\
# TYPE vllm:prompt_tokens_total counter
vllm:prompt_tokens_total{model_name="m"} COUNT
# TYPE vllm:waiting gauge
vllm:waiting{model_name="m"} 0
"""


def document(**fields):
    body = {"content": {"application/json": {"schema": {"properties": fields}}}}
    return {"paths": {"/v1/chat/completions": {"post": {"requestBody": body}}}}


def usual(name):
    """All that the engine does for one trial. A test changes one thing in it."""
    return {
        "status": 400 if name.invalid else 200,
        "prompt": f"<user>{name.group} {name.entry}<assistant>⟦</think>⟧",
        "cached": 16 * name.entry.startswith("warm"),
        "sampling": {"temperature": 1.0, "skip_clone": True},
        "constraint": "json" if name.topic == "response_format" else None,
        "config": {"cache.enable_prefix_caching": True, "a.max_num_seqs": 256, "instance_id": "1"},
        "reply": {"id": "chatcmpl-0123456789abcdef", "created": 1700000000, "extra": None},
        "usage": lambda prompt, cached: prompt,
        "events": [{"type": kind} for kind in ("a", "b", "response.completed", "message_stop")],
        "metrics": METRICS,
        "openapi": document(level={"enum": ["low", "high"]}),
    }


def engine(change=lambda name, does: None):
    def observe(case):
        name = ProbeName.of(case.key)
        does = usual(name)
        change(name, does)
        length = len(does["prompt"])
        usage = {"usage": {"tokens": does["usage"](length, does["cached"])}}
        body, headers = json.dumps(LISTS | does["reply"] | usage), JSON
        if does["status"] != 200:
            body = json.dumps({"error": {"message": "no", "type": does.get("type", "BadRequest")}})
        elif case.path == metrics.PATH:
            body = does["metrics"].replace("COUNT", "0" if name.entry == "before" else "10")
        elif case.path == OPENAPI:
            body = json.dumps(does["openapi"])
        elif not case.wants:
            body = json.dumps(LISTS)
        elif case.stream:
            sent = [*map(json.dumps, does["events"]), "[DONE]"]
            body, headers = "".join(f"data: {each}\n\n" for each in sent), EVENTS
        trace = Trace(
            prompt=does["prompt"],
            prompt_tokens=length,
            cached_tokens=does["cached"],
            sampling=does["sampling"],
            config=does["config"],
            constraint_kind=does["constraint"],
        )
        exchange = Exchange(status=does["status"], body=body, headers=headers)
        reached = case.wants and does["status"] == 200 and not does.get("no script")
        return Observation(case=case, exchange=exchange, trace=trace if reached else None)

    return lambda job: Batch(observations=[observe(case) for case in job.trials])


def observed(job):
    return job.check.name == "observed"


def where(condition, **values):
    def change(name, does):
        if condition(name):
            for key, value in values.items():
                does[key] = value(does[key]) if callable(value) and key != "usage" else value

    return change
