apiVersion: v1
kind: Pod
metadata:
  name: chat-a18f2bc06b-1
  namespace: prod
  labels:
    app.kubernetes.io/component: worker
    app.kubernetes.io/managed-by: relayout
    relayout.dev/index: "1"
    relayout.dev/layout: chat
    relayout.dev/revision: a18f2bc06b
    relayout.dev/serving: "true"
spec:
  automountServiceAccountToken: false
  containers:
    - name: engine
      args:
        - Qwen/Qwen3-32B
        - --served-model-name
        - Qwen/Qwen3-32B
        - --tensor-parallel-size
        - "2"
        - --max-model-len
        - "32768"
        - --enable-prompt-tokens-details
        - --shutdown-timeout
        - "300"
        - --host
        - "0.0.0.0"
        - --port
        - "8000"
      command:
        - vllm
        - serve
      env:
        - name: VLLM_ENGINE_READY_TIMEOUT_S
          value: "86400"
        - name: HF_HOME
          value: /mnt/model-cache
        - name: VLLM_CACHE_ROOT
          value: /mnt/model-cache/compiled/5c59637da07d5eb9/VLLM_CACHE_ROOT
        - name: TRITON_CACHE_DIR
          value: /mnt/model-cache/compiled/5c59637da07d5eb9/TRITON_CACHE_DIR
        - name: TILELANG_CACHE_DIR
          value: /mnt/model-cache/compiled/5c59637da07d5eb9/TILELANG_CACHE_DIR
        - name: FLASHINFER_WORKSPACE_BASE
          value: /mnt/model-cache/compiled/5c59637da07d5eb9/FLASHINFER_WORKSPACE_BASE
        - name: CUDA_CACHE_PATH
          value: /mnt/model-cache/compiled/5c59637da07d5eb9/CUDA_CACHE_PATH
      image: vllm/vllm-openai:v0.33.0
      lifecycle:
        preStop:
          exec:
            command:
              - sh
              - -c
              - "has_socket() { grep -qE \":1F40 [0-9A-F:]+ $1 \" /proc/net/tcp*; }\nhas_socket '0[1A]'\nif [ $? = 1 ]; then\n  ours=`for p in /proc/[0-9]*; do [ $p/root -ef / ] && echo ${p#/proc/}; done`\n  (sleep 2; kill -9 $ours) >/dev/null 2>&1 &\nelse\n  sleep 3\nfi\n"
      livenessProbe:
        failureThreshold: 20
        httpGet:
          path: /health
          port: 8000
        periodSeconds: 15
        timeoutSeconds: 30
      ports:
        - name: http
          containerPort: 8000
      readinessProbe:
        failureThreshold: 10
        httpGet:
          path: /health
          port: 8000
        periodSeconds: 2
        timeoutSeconds: 30
      resources:
        claims:
          - name: gpus
      securityContext:
        allowPrivilegeEscalation: false
      startupProbe:
        failureThreshold: 3660
        httpGet:
          path: /health
          port: 8000
        periodSeconds: 1
        timeoutSeconds: 30
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - name: shm
          mountPath: /dev/shm
        - name: model-cache
          mountPath: /mnt/model-cache
  enableServiceLinks: false
  resourceClaims:
    - name: gpus
      resourceClaimName: chat-a18f2bc06b-1
  restartPolicy: Always
  shareProcessNamespace: true
  terminationGracePeriodSeconds: 303
  tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
  volumes:
    - name: shm
      emptyDir:
        medium: Memory
    - name: model-cache
      persistentVolumeClaim:
        claimName: model-cache
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: chat-a18f2bc06b-1
  namespace: prod
  labels:
    app.kubernetes.io/component: worker
    app.kubernetes.io/managed-by: relayout
    relayout.dev/index: "1"
    relayout.dev/layout: chat
    relayout.dev/revision: a18f2bc06b
spec:
  devices:
    requests:
      - name: gpus
        exactly:
          allocationMode: ExactCount
          count: 2
          deviceClassName: gpu.nvidia.com
          selectors:
            - cel:
                expression: 'device.attributes[device.driver].uuid in ["GPU-00000000-0000-0000-0000-000000000002","GPU-00000000-0000-0000-0000-000000000003"]'
