# layout-sweep.yaml in small, on the simulator: answers, documents and windows are about 25 times
# shorter, and the sweep takes about four minutes. It shows relayout at work, and nothing about a GPU.
apiVersion: relayout.dev/v1alpha1
kind: ServingLayout
metadata:
  name: demo
spec:
  model:
    source: /models/simulated
    servedName: demo
  engine:
    type: SGLang
    image: localhost/relayout-sim:dev
    args: [--reasoning-parser=deepseek-v41, --tool-call-parser=deepseekv41]
  layout:
    replicas: 1
    tensorParallel: 8
    expertParallel: 8
    chunkedPrefillSize: 4096
    kvCacheDtype: fp8_e4m3
  gpus:
    resourceName: nvidia.com/gpu
    pricePerHour: 4.5 # made up
    resourcesPerGpu: {cpu: 50m, memory: 64Mi, sharedMemory: 8Mi}
  sweep:
    candidates:
      - name: tp4
        layout: {tensorParallel: 4}
      - name: tp2-dspark
        layout:
          tensorParallel: 2
          maxRunningRequests: 16
          cudaGraphMaxBatchSize: 16
          speculative: {method: DSpark, tokens: 3}
    suites:
      - name: chat
        rounds: 3
        chat:
          users: [32]
          turns: 6
          warmup: 3s
          window: 16s
          maxOutputTokens: 1024
          documents:
            - {tokens: 160, weight: 4}
            - {tokens: 640, weight: 4}
            - {tokens: 1280, weight: 3}
            - {tokens: 2560, weight: 3}
            - {tokens: 5120, weight: 2}
      - name: fidelity
        rounds: 1
        fidelity: {prompts: 8, outputTokens: 16, documents: [{tokens: 128}, {tokens: 2048}]}
      # Answers of eight tokens, so that each load of the search takes two seconds.
      - name: capacity
        rounds: 1
        extraBody: {chat_template_kwargs: {thinking: false}}
        capacity:
          maxUsers: 64
          limits: {maxTpotP95: 15ms}
          warmup: 400ms
          window: 1600ms
          maxOutputTokens: 8
          documents: [{tokens: 160}]
    telemetry: {dcgmService: relayout-sim-exporter}
    promotion: Automatic
