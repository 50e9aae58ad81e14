"""The echo model: a Llama checkpoint that says what its prompt spells. See docs/echo-model.md."""
