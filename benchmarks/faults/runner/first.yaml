# Model-written edits of the CPU build of vLLM 0.31.0, which tests/acceptance/test_echo.py plants.
faults:
  - id: condense-drops-seeded-generator
    area: runner
    format: hermes
    effect: A seeded request with temperature above zero stops being reproducible once an earlier request in its batch finishes and it is moved down into the freed row.
    edits:
      - file: vllm/v1/worker/gpu_input_batch.py
        find: 'self.generators[empty_index] = generator'
        put: 'self.generators.pop(empty_index, None)'
  - id: bitmask-offset-skips-plain-drafts
    area: runner
    format: hermes
    effect: With speculative decoding, when an unconstrained request with draft tokens sits ahead of a schema-constrained one, the grammar mask lands on the wrong rows, so the constrained request breaks its schema or fails and its neighbour gets JSON fragments.
    edits:
      - file: vllm/v1/structured_output/utils.py
        find: 'cumulative_offset += len('
        put: 'cumulative_offset += (req_id in struct_out_req_ids) * len('
  - id: frequency-penalty-ignores-counts
    area: sampler
    format: hermes
    effect: A request with frequency_penalty is penalised only once per distinct token, however often it has appeared, so its output repeats more than it should.
    edits:
      - file: vllm/model_executor/layers/utils.py
        find: '* output_bin_counts'
        put: '* output_mask'
  - id: logit-bias-survives-slot-reuse
    area: sampler
    format: hermes
    effect: A request that directly takes over the batch row of a finished request inherits that request's logit_bias (or unmet min_tokens) if it set none of its own.
    edits:
      - file: vllm/v1/sample/logits_processor/builtin.py
        find: 'elif req_entries.pop(index, None)'
        put: 'elif req_entries.get(index, None)'
  - id: random-drafts-over-accepted
    area: rejection-sampler
    format: hermes
    effect: With speculative decoding and temperature above zero, a draft token of probability p is accepted with probability sqrt(p), so sampled output copies earlier text more often than the model's distribution allows.
    edits:
      - file: vllm/utils/cpu_triton_utils.py
        find: 'uniform_probs.to(torch.float32)'
        put: 'uniform_probs.to(torch.float32).square()'
  - id: resumed-request-keeps-freed-blocks
    area: cache
    format: hermes
    effect: A request resumed after preemption keeps using the KV blocks it had given up, so its continuation and those of the requests that now own the blocks turn into wrong text.
    edits:
      - file: vllm/v1/worker/gpu_model_runner.py
        find: 'req_state.block_ids = new_block_ids'
        put: 'req_state.block_ids = tuple(old[: len(new)] + new[len(old) :] for old, new in zip(req_state.block_ids, new_block_ids))'
  - id: prompt-block-hashes-not-chained
    area: cache
    format: hermes
    effect: When two long prompts differ in an early block but have identical later blocks at the same positions, repeating the second prompt reuses KV computed for the first, so its answer and logprobs change.
    edits:
      - file: vllm/v1/core/kv_cache_utils.py
        find: 'prev_block_hash_value = block_hash'
        put: 'prev_block_hash_value = prev_block_hash_value or None'
harmless:
  - id: append-row-explicit-end
    area: cache
    format: hermes
    effect: No client sees any change; the block table's new row length is computed from the start index already read.
    edits:
      - file: vllm/v1/worker/block_table.py
        find: '[row_idx] += num_blocks'
        put: '[row_idx] = start + num_blocks'
