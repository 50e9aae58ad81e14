"""The Modelfile. Ollama takes its prompt and its tool parser from a Go template, not from Jinja."""

from string import Template

from enginegate.formats import Format


def modelfile(format: Format, weights: str) -> str:
    """Ollama takes the text that follows `.ToolCalls` in the template as the start of a call."""
    turns, markup = format.turns, format.markup

    def opening(role: str) -> str:
        return turns.opening.replace("$role", role)

    fields = {"name": "{{ .Function.Name }}", "arguments": "{{ .Function.Arguments }}", "index": 0}
    call = Template(markup.call).substitute(fields)
    parts = (
        "{{ if .Tools }}",
        opening("system") + "Tools:\n{{ range .Tools }}{{ . }}\n{{ end }}" + turns.closing,
        "{{ end }}{{ range .Messages }}",
        opening("{{ .Role }}") + "{{ .Content }}",
        "{{ if .ToolCalls }}" + markup.opening,
        "{{ range .ToolCalls }}" + call + "{{ end }}",
        markup.closing + "{{ end }}" + turns.closing,
        "{{ end }}" + opening("assistant"),
    )
    return f'FROM ./{weights}\nPARAMETER repeat_penalty 1\nTEMPLATE """{"".join(parts)}"""\n'
