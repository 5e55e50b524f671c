apiVersion: relayout.dev/v1alpha1
kind: ServingLayout
metadata: {name: a}
spec:
  model: {source: hf://a/b, cache: {hostPath: /c}}
  engine: {type: SGLang, image: i, args: [--tp=2]}
  layout: {tensorParallel: 2, engram: Host, speculative: {method: DSpark, tokens: 3}}
  gpus: {claim: {uuids: [GPU-0, GPU-1]}}
  gateway: {limits: {maxBodySize: 1Mi}}
