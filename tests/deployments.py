"""Deployments in the shapes that public repositories have. All of them mean `MEANT`."""

IMAGE = "vllm/vllm-openai:v0.30.0"
MEANT = {"--tool-call-parser": "hermes", "--max-num-seqs": "8", "--tensor-parallel-size": "2"}
LINE = "--tool-call-parser hermes --max-num-seqs 8 --tensor-parallel-size 2"

# By name: the files, of which the first is given to --from. Each sets VLLM_X=1.
SHAPES = {
    "a StatefulSet with a shell block, a probe and a secret": {
        "set.yaml": f"""
kind: StatefulSet
metadata: {{name: llm}}
spec:
  template:
    spec:
      containers:
        - name: router
          image: example/vllm-router:1
          args: [--port, "9000"]
        - name: server
          image: {IMAGE}
          command: [/bin/bash, -euo, pipefail, -c]
          args:
            - |
              echo starting vllm serve on $(hostname)
              exec vllm serve "$MODEL" \\
                --host $(POD_IP) --api-key "$KEY" \\
                --tool_call_parser hermes --max-num-seqs ${{SEQS:-8}} \\
                --tensor-parallel-size $(TP)
          env:
            - {{name: TP, value: "2"}}
            - {{name: VLLM_X, value: 1}}
            - {{name: POD_IP, valueFrom: {{fieldRef: {{fieldPath: status.podIP}}}}}}
            - {{name: KEY, valueFrom: {{secretKeyRef: {{name: s, key: k}}}}}}
          livenessProbe: {{exec: {{command: [pgrep, -f, vllm, serve]}}}}
"""
    },
    "a List whose ConfigMaps hold the script and the config file": {
        "list.yaml": f"""
kind: List
items:
  - kind: ConfigMap
    metadata: {{name: files}}
    data:
      start.sh: |
        export VLLM_X=1
        vllm serve org/m --config /etc/llm/serve.yaml "$@"
      serve.yaml: |
        tool_call_parser: hermes
        max-num-seqs: 4
        tensor-parallel-size: 2
  - kind: Pod
    spec:
      containers:
        - image: {IMAGE}
          command: [bash, /etc/llm/start.sh]
          args: [--max-num-seqs, 8]
          volumeMounts: [{{name: own, mountPath: /etc/llm}}]
      volumes: [{{name: own, configMap: {{name: files}}}}]
"""
    },
    "a KServe runtime that runs the module": {
        "runtime.yaml": """
kind: ServingRuntime
spec:
  containers:
    - name: kserve-container
      image: registry.example/serving@sha256:abc
      command: [python, -m, vllm.entrypoints.openai.api_server]
      args:
        - --model=/mnt/models
        - "--served-model-name={{.Name}}"
        - --tool-call-parser=hermes
        - --max-num-seqs=8
        - --tensor-parallel-size=2
      env: [{name: VLLM_X, value: "1"}]
"""
    },
    "a KServe service and its runtime": {
        "service.yaml": f"""
kind: ClusterServingRuntime
metadata: {{name: llm}}
spec:
  containers: [{{image: "{IMAGE}", args: [--model=/mnt/models, --max-num-seqs=8]}}]
---
kind: InferenceService
spec:
  predictor:
    model:
      runtime: llm
      args: [--tool-call-parser=hermes, --tensor-parallel-size=2]
      env: [{{name: VLLM_X, value: "1"}}]
"""
    },
    "Helm values with extra arguments": {
        "values.yaml": f"""
image: {{repository: vllm/vllm-openai, tag: v0.30.0}}
extraArgs: [{", ".join(LINE.split())}]
extraEnv: {{VLLM_X: 1}}
"""
    },
    "a script that changes its folder": {
        "start.sh": 'cd "$(dirname "$0")/prod"\nVLLM_X=1 vllm serve org/m --config serve.yaml\n',
        "serve.yaml": "max-num-seqs: 1\n",
        "prod/serve.yaml": "tool-call-parser: hermes\nmax-num-seqs: 8\ntensor-parallel-size: 2\n",
    },
    "a LeaderWorkerSet": {
        "lws.yaml": f"""
kind: LeaderWorkerSet
spec:
  leaderWorkerTemplate:
    leaderTemplate:
      spec:
        containers:
          - image: {IMAGE}
            command:
              - sh
              - -c
              - "bash /ray.sh leader --size=$(LWS_GROUP_SIZE); VLLM_X=1 vllm serve org/m {LINE}"
    workerTemplate:
      spec:
        containers:
          - image: {IMAGE}
            command: [sh, -c, "bash /ray.sh worker --address=$(LWS_LEADER_ADDRESS)"]
"""
    },
    "a custom resource with only arguments": {
        "model.yaml": """
kind: Model
spec:
  engine: VLLM
  args: [--tool-call-parser=hermes, --max-num-seqs=8, --tensor-parallel-size=2]
  env: {VLLM_X: "1"}
"""
    },
    "Helm values with an image and its command": {
        "values.yaml": f"""
image:
  repository: vllm/vllm-openai
  tag: v0.30.0
  command: [vllm, serve, /data/, {", ".join(LINE.split())}]
  env: [{{name: VLLM_X, value: "1"}}]
"""
    },
    "Compose with an anchor, .env, env_file and a folded command": {
        "compose.yaml": """
x-llm: &llm
  image: vllm/vllm-openai:${TAG}
  env_file: [{path: llm.env}]
services:
  proxy: {image: nginx, command: [nginx, -g, "daemon off; $host"]}
  llm:
    <<: *llm
    command: >
      --model ${MODEL} --tool-call-parser ${PARSER:?set it}
      --max-num-seqs ${SEQS:-${SMALL:-8}} --tensor-parallel-size ${TP}
""",
        ".env": "#\nexport TAG='v0.30.0'\nPARSER=\"hermes\" # why\nGPUS=2\nTP=${GPUS}\nSEQS=\n",
        "llm.env": "VLLM_X=1\n",
    },
    "Compose with extends and a mounted config file": {
        "compose.yml": f"""
services:
  base: {{image: "{IMAGE}", environment: {{VLLM_X: 1}}}}
  llm:
    extends: base
    volumes: ["./conf:/conf:ro"]
    command: [--config, /conf/vllm.yaml]
""",
        "conf/vllm.yaml": "tool-call-parser: hermes\nmax_num_seqs: 8\ntensor-parallel-size: 2\n",
    },
    "a script with an array, conditions and a function": {
        "serve.sh": """#!/usr/bin/env bash
set -euo pipefail
source ./site.env
source .venv/bin/activate
: "${SEQS:=8}"
while [[ $# -gt 0 ]]; do SEQS=$1; shift; done
ARGS=(
  --tool-call-parser hermes  # for Qwen
  --max-num-seqs "$SEQS"
)
if [ -n "${EAGER:-}" ]; then ARGS+=(--max-num-seqs 1); elif [ "$TP" -gt 1 ]; then
  ARGS+=(--tensor-parallel-size "$TP")
fi
[ "$TP" = 1 ] && ARGS+=(--max-num-seqs 2)
case "$TP" in 1) export VLLM_X=0;; *) export VLLM_X=1;; esac
main() { nohup vllm serve "${1:-org/m}" "${ARGS[@]}" ${LORA:+--enable-lora} > log 2>&1 & }
main "$@"
""",
        "site.env": "TP=2\n",
    },
    "docker run": {
        "run.sh": f"""
FLAGS="--max-num-seqs 8  --tensor-parallel-size 2"
docker rm -f vllm || true
docker run -d --rm --name vllm --gpus all --ipc=host -p 8000:8000 -e VLLM_X=1 \\
  -v ~/.cache:/root/.cache -e HF_TOKEN \\
  {IMAGE} `# the model` \\
  --tool-call-parser hermes $FLAGS org/m
"""
    },
    "a Slurm job": {
        "job.sbatch": f"""#!/bin/bash
#SBATCH --gres=gpu:2
module load cuda
cd "$SCRATCH" && export VLLM_X=1 && srun --ntasks=1 apptainer exec --nv llm.sif \\
  vllm serve "$MODEL_DIR" --port $((8000 + SLURM_JOB_ID % 100)) {LINE} | tee log
"""
    },
}
