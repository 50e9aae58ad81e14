apiVersion: apps/v1
kind: Deployment
metadata: {name: chat}
spec:
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat}}
    spec:
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.30.0
          args:
            - Qwen/Qwen3-4B-Instruct-2507
            - --enable-auto-tool-choice
            - --tool-call-parser=hermes
            - --max-num-seqs=64
          resources: {limits: {nvidia.com/gpu: 1}}
