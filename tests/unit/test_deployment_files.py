"""`--from`: a deployment is read as its own tool reads it, or refused with the cause."""

import codecs
import subprocess

import pytest
from commands import ENGINEGATE, run
from deployments import IMAGE, LINE, MEANT, SHAPES

from enginegate.config import deployed, direct
from enginegate.config.deployment import read_serving
from enginegate.config.from_serving import matrix_text
from enginegate.config.load import load
from enginegate.model import flags
from enginegate.parsing.shell import Script
from enginegate.parsing.shell_words import ShellScope
from enginegate.parsing.unknown import Unknowns
from enginegate.util.errors import UsageError

SAVED = {
    "clean": str.encode,
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.strip().encode(),
}
NOTHING = direct.Settings()
OF_SHARED = {
    "compose-with-a-wrapper.yaml": "--max-num-seqs 4",
    "compose-with-variables.yaml": "--max-num-seqs 4 "
    '--override-generation-config {"temperature":0.8}',
    "kubernetes.yaml": "--max-num-seqs=64 --max-num-batched-tokens=16384 --enable-prefix-caching "
    "--reasoning-parser=qwen3 --enable-prompt-tokens-details --override-generation-config "
    '{"temperature":0.6,"top_p":0.95,"top_k":20} --disable-uvicorn-access-log',
    "kustomize-patch.yaml": "--reasoning-parser=nemotron_v3",
    "production-stack-values.yaml": "--enable-chunked-prefill --enable-prefix-caching "
    "--max-num-seqs 64 --reasoning-parser qwen3",
    "serve-config.yaml": "--enable-prefix-caching --reasoning-parser qwen3",
}


def candidate(serving, chosen=(), **described):
    plan = direct.diff("0.30.0", "0.35.0", NOTHING, NOTHING, NOTHING)
    plan, format = deployed.plan_with(plan, [serving] * 2, chosen, described)
    return next(e for e in plan.deployments()[::-1] if e.model.format == format)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_flags_however_it_was_saved(write, shape, saved):
    first, *_ = [write(name, SAVED[saved](text)) for name, text in SHAPES[shape].items()]
    own = candidate(serving := read_serving(str(first)))
    assert {flag: flags.value(own.users_args, flag) for flag in MEANT} == MEANT
    assert (own.model.format, own.engine.env) == ("hermes", {"VLLM_X": "1"})
    assert {flags.name(each) for each in flags.grouped(own.engine.args)} == {"--max-num-seqs"}
    assert "--max-num-seqs" in matrix_text(serving, "0.30.0")[0]


@pytest.mark.parametrize("name", OF_SHARED)
def test_the_shared_deployments(shared, name):
    serving = read_serving(str(shared / "deployments" / name))
    own = candidate(serving)
    assert " ".join(own.engine.args) == OF_SHARED[name]
    assert own.model.format == ("gemma4" if "compose" in name else "qwen3_coder")
    assert f"format: {own.model.format}" in matrix_text(serving, "0.30.0")[0]


@pytest.mark.parametrize(
    "script",
    [
        r"""A='x  y'; show $A "$A" '$A' a\ b "" "q\"\$" --c=$A'{"k": 1}' team#1""",
        r"""E=; show ${E:-a b} "${E:-a b}" ${E-z} ${U:+no} "${U:-{\"k\": 1}}" "${E}" $E""",
        r"""R=(a "b c"); R+=(); N=(); show "${R[@]}" ${R[@]} "${R[*]}" "${N[@]}" $R""",
        'A=1; B="$A $A"; A+=2; show "$B" ${A:+--a "$A"} "two\nlines" "$A  $A"',
        'f() { shift; show "$@" $#; }; A=1; [ -z "$A" ] || [[ $A != 1 && -n $A ]] || f a "b c"',
        "show a \\\n  b > /dev/stdout c",
        'B=1; [ ! "$B" = 0 ] && X=a; [[ ! $B == 1 ]] && X=b; show $X',
        "B=1; [ $B = 2 -o $B = 1 ] && Y=c; [[ $B == * ]] && C=4; show $Y $C",
        'B=1; [ -n "$B" -a -z "$B" ] && B=2; [[ $B == "*" ]] && B=3; show $B',
        "X=1; f() { local X=2; Y=$X; return; Y=3; }; f; (X=4); show $X $Y",
    ],
)
def test_words_are_expanded_as_bash_expands_them(script):
    real = subprocess.check_output(["bash", "-c", f"show() {{ printf '%s\\0' \"$@\"; }}; {script}"])
    found = Script(ShellScope(Unknowns(), "s"), {}, lambda name: None).run(script).commands
    assert [each.words[1:] for each in found] == [real.decode().split("\0")[:-1]]


def pod(args):
    return f"kind: Pod\nspec:\n  containers:\n  - image: {IMAGE}\n    args: {args}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nvllm serve m -tp $GPUS", r"d:2: .*\$GPUS, which has no value"),
        ("vllm serve m --port 1 $EXTRA", r"\$EXTRA, which has no value"),
        ("vllm serve m --enable-expert-parallel $(cat more)", r"\$\(cat more\), whose value"),
        ("A=(); [ -f x ] && A+=(--b)\nvllm serve m -tp 2 ${A[@]}", r"d:1: .*\$A, whose value"),
        ("vllm serve $VLLM_ARGS --seed 1", r"\$VLLM_ARGS, which has no value"),
        ("vllm serve m --calculate-kv-scales $(cat flags)", r"\$\(cat flags\), whose value"),
        ("A=(); mapfile -t A < f; vllm serve m ${A[@]}", r"\$A, whose value"),
        ("A=(--a); A[1]=--b; vllm serve m ${A[@]}", r"\$A, whose value"),
        ("A=; if (( B > 5 )); then A=--a; fi; vllm serve m $A", r"\$A, whose value"),
        ("cat > d <<E\na: 1\nE\nvllm serve m --config d", "written at run time"),
        (f"image: {IMAGE}\nextraArgs: {{seed: 1}}", "helm template"),
        ("a && " * 1500 + "b", "nested too deeply"),
        ("VLLM_X=$WHAT vllm serve m", r"\$WHAT, which has no value"),
        (pod('[m, "--max-num-seqs=$(SEQS)"]'), r"d:5:\d+: .*\$\(SEQS\), which has no value"),
        (pod('[m, -tp, "${TP}"]'), r"\$\{TP\}, which has no value"),
        (pod("[--config, /etc/c.yaml]"), "/etc/c.yaml cannot be found"),
        ("kind: Pod\nimage: {{ .Values.image }}", "d:2: is a Helm template"),
        ("echo ok\nvllm serve 'm", "d:2: cannot be read as a shell script"),
        ("vllm serve a\nvllm serve b", "holds 2 vLLM servers.* d#1"),
        ("echo vllm serve m", "holds no `vllm serve`"),
    ],
    ids=lambda each: each[:40],
)
def test_what_cannot_be_known_is_refused_at_its_line(write, text, message):
    with pytest.raises(UsageError, match=message):
        read_serving(str(write("d", text)))


def test_nothing_is_executed_and_no_secret_is_kept(tmp_path, write):
    made = tmp_path / "made"
    script = f"touch {made}; HF_TOKEN=s3cret vllm serve $(touch {made}) --api-key s3cret {LINE}"
    script += " --additional-config.token=s3cret --otlp-traces-endpoint 'http://h/?api_key=s3cret'"
    own = candidate(read_serving(str(write("s.sh", script))))
    assert (made.exists(), "s3cret" in repr(own)) == (False, False)


def test_one_of_several_servers_is_chosen_by_name(write):
    services = "".join(f"  {n}: {{image: '{IMAGE}', command: {n} {LINE}}}\n" for n in "ab")
    assert read_serving(f"{write('c.yaml', 'services:' + chr(10) + services)}#b").args[0] == "b"


def test_a_template_is_taken_from_its_config_map_or_named_as_unused(write):
    text = pod(f"[m, --chat-template, /t/a.jinja, {', '.join(LINE.split())}]")
    own = candidate(read_serving(str(write("d", text))))
    assert "Give a copy with --chat-template" in own.origins[0].notes[0]
    text += (
        "    volumeMounts: [{name: t, mountPath: /t}]\n  volumes: [{name: t, configMap: {name: t}}]"
    )
    text += "\n---\nkind: ConfigMap\nmetadata: {name: t}\n"
    text += "data: {a.jinja: '{{ messages[0].content }}'}"
    own = candidate(read_serving(str(write("d", text))))
    assert own.origins[0].notes == ()
    assert read_serving(str(write("d", text))).template == "{{ messages[0].content }}"
    assert own.model.chat_template.endswith(".jinja")


def test_init_reads_standard_input_and_a_matrix_can_point_at_the_file(tmp_path, write):
    text = pod(f"[m, {', '.join(LINE.split())}]")
    run([*ENGINEGATE, "init", "new", "--from", "-"], tmp_path, input=text).expect(0)
    assert "--max-num-seqs 8" in (tmp_path / "new/matrix.yaml").read_text()
    write("pod.yaml", text)
    matrix = write("m.yaml", "engines: [0.30.0]\nmodels: [{from: pod.yaml, args: --seed 1}]")
    (own,) = load(matrix).deployments()
    assert (own.model.format, own.model.args) == ("hermes", ("--max-num-seqs", "8", "--seed", "1"))
    assert flags.value(own.users_args, "--tensor-parallel-size") == "2"
