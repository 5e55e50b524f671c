apiVersion: relayout.dev/v1alpha1
kind: ServingLayout
metadata: {name: a, labels: {b: c}}
spec:
  model: {source: pvc://m/x, maxPositions: 4096, tokenSecret: {name: t}}
  engine: {type: vLLM, image: i, args: [--a], env: &env [{name: A, value: "1"}]}
  layout: &layout {tensorParallel: 4, expertParallel: 4, memoryFraction: 0.85}
  gpus: {budget: 8, resourcesPerGpu: {cpu: 500m, memory: 1.5Gi}}
  podTemplate: {spec: {containers: [{name: side, image: s, env: *env}], nodeSelector: {a.b/c: d}}}
  sweep:
    candidates:
      - name: b
        layout: {<<: *layout, replicas: 2}
        engine: {extraArgs: [--b], env: [{name: A}]}
        model: {source: hf://o/n}
        podTemplate: {spec: {containers: [{name: engine, tty: yes}]}}
        unset: [engine.env.A, podTemplate.spec.nodeSelector.a.b/c]
    vary: {speculative: [{method: MTP, tokens: 3}]}
    suites: [{name: c, only: [b], arrival: {rates: [0.5]}}, {name: d, chat: {users: [1], window: 1m}}]
---
kind: List
items: []
