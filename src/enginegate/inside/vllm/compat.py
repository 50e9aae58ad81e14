"""Everything that differs between vLLM releases, found by looking at the engine."""

import dataclasses
import importlib
from collections.abc import Sequence
from typing import Any

from ..compat import find as find


def attention_spec() -> Any:
    module = importlib.import_module("vllm.v1.kv_cache_interface")
    return getattr(module, "FullAttentionSpec", None) or find("AttentionSpec", module.__name__)


def runner_output(request_ids: list[str], sampled: list[list[int]], logprobs: Any = None) -> Any:
    output = find("ModelRunnerOutput", "vllm.v1.outputs")
    fields: dict[str, Any] = {"req_ids": request_ids, "sampled_token_ids": sampled}
    if any(field.name == "req_id_to_index" for field in dataclasses.fields(output)):
        fields["req_id_to_index"] = {request: n for n, request in enumerate(request_ids)}
    return output(**fields, logprobs=logprobs)


def first_mask_rows(draft_counts: Sequence[int], window: int, rows: int) -> list[int]:
    """Return each request's first bitmask row. Rows are packed, or padded to a whole window."""
    sizes = [count + 1 for count in draft_counts]
    if sum(sizes) != rows:
        sizes = [window + 1] * len(sizes)
    if sum(sizes) != rows:
        raise RuntimeError(
            f"enginegate does not fit this engine: its grammar mask has {rows} rows for "
            f"requests with {list(draft_counts)} drafts"
        )
    return [sum(sizes[:n]) for n in range(len(sizes))]


def tokens_already_produced(new_request: Any) -> int:
    """Count a request's output so far. Newer schedulers resend a preempted request as new."""
    known = getattr(new_request, "prefill_token_ids", None) or new_request.prompt_token_ids
    return len(known) - len(new_request.prompt_token_ids)


def parsers() -> tuple[Any, Any, Any]:
    """The argument parsers of `vllm` and of `vllm serve`, and the command of the latter."""
    parser = find("FlexibleArgumentParser", "vllm.utils.argparse_utils")()
    command = find("ServeSubcommand", "vllm.entrypoints.cli.serve")()
    return parser, command.subparser_init(parser.add_subparsers(dest="subparser")), command


def serve_parser() -> Any:
    return parsers()[1]
