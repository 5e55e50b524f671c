# Is the prefix cache worth having? Real vLLM answers on the CPU, with SmolLM2-135M-Instruct.
apiVersion: relayout.dev/v1alpha1
kind: ServingLayout
metadata:
  name: demo
spec:
  model:
    source: /opt/engines/models/smol
    servedName: smollm
  engine:
    type: vLLM
    image: localhost/relayout-vllm:dev
    args:
      - --dtype=float32 # needs no AMX
      - --enforce-eager
      - -cc.custom_ops=["none"]
      - --kv-cache-memory-bytes=512M
      - --block-size=32
  layout:
    replicas: 1
    tensorParallel: 1
    contextLength: 2048
    prefixCache: false
  gpus:
    resourceName: none
  podTemplate:
    spec:
      # The engine's packages and the model, which scripts/setup has put on the node.
      volumes: [{name: engines, hostPath: {path: /run/engines}}]
      containers:
        - name: engine
          volumeMounts: [{name: engines, mountPath: /opt/engines, readOnly: true}]
  sweep:
    candidates:
      - {name: cached, layout: {prefixCache: true}}
    suites:
      - name: chat
        rounds: 3
        chat:
          users: [1]
          turns: 6
          warmup: 3s
          window: 20s
          maxOutputTokens: 8
          documents: [{tokens: 256}]
    promotion: Automatic
