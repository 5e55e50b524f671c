# A large model with experts on two nodes of eight GPUs: a copy on each node, the same with
# data-parallel attention, or one copy over both?
apiVersion: relayout.dev/v1alpha1
kind: ServingLayout
metadata:
  name: wide
spec:
  model:
    source: pvc://models/DeepSeek-V3 # Both nodes must be able to read it.
    servedName: deepseek-v3
  engine:
    type: SGLang
    image: lmsysorg/sglang:v0.5.23
    args: [--tool-call-parser=deepseekv3]
  layout:
    replicas: 2
    tensorParallel: 8
    expertParallel: 8
    contextLength: 65536
  gpus:
    perNode: 8
  # Between nodes, NCCL needs your cluster's RDMA devices to be quick; ask for them in podTemplate.
  sweep:
    candidates:
      - name: tp2-dp4
        layout: {tensorParallel: 2, dataParallel: 4}
      - name: tp16
        layout: {tensorParallel: 16}
    suites:
      - name: chat
        chat: {users: [64], window: 10m, documents: [{tokens: 8192}]}
      - name: fidelity
        fidelity: {}
    promotion: Manual
