apiVersion: v1
kind: Pod
metadata:
  name: chat-df8c494be7-3
  namespace: prod
  labels:
    app.kubernetes.io/component: worker
    app.kubernetes.io/managed-by: relayout
    relayout.dev/index: "3"
    relayout.dev/layout: chat
    relayout.dev/revision: df8c494be7
    relayout.dev/serving: "true"
spec:
  automountServiceAccountToken: false
  containers:
    - name: engine
      args:
        - --model-path
        - deepseek-ai/DeepSeek-V4.1-Flash
        - --revision
        - dba1be0a40aa45a94ad051997016db3960a90277
        - --served-model-name
        - deepseek-v41-flash
        - --tp-size
        - "2"
        - --ep-size
        - "2"
        - --context-length
        - "1048320"
        - --chunked-prefill-size
        - "4096"
        - --max-total-tokens
        - "8388608"
        - --max-running-requests
        - "16"
        - --cuda-graph-max-bs-decode
        - "16"
        - --kv-cache-dtype
        - fp8_e4m3
        - --enable-hierarchical-cache
        - --hicache-ratio
        - "0.38"
        - --enable-strict-thinking
        - --speculative-algorithm
        - DSPARK
        - --speculative-dspark-block-size
        - "3"
        - --enable-metrics
        - --enable-cache-report
        - --host
        - "0.0.0.0"
        - --port
        - "8000"
        - --reasoning-parser=deepseek-v41
      command:
        - python3
        - -m
        - sglang.launch_server
      env:
        - name: SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE
          value: "1"
        - name: SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION
          value: "0"
        - name: SGLANG_WARMUP_TIMEOUT
          value: "86400"
        - name: HF_HOME
          value: /mnt/model-cache
        - name: SGLANG_CACHE_DIR
          value: /mnt/model-cache/compiled/42ca8130f04b4fba/SGLANG_CACHE_DIR
        - name: SGLANG_JIT_CACHE_DIR
          value: /mnt/model-cache/compiled/42ca8130f04b4fba/SGLANG_JIT_CACHE_DIR
      image: lmsysorg/sglang:v0.5.23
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
        limits:
          memory: 448Gi
          nvidia.com/gpu: "2"
        requests:
          cpu: "24"
          memory: 448Gi
          nvidia.com/gpu: "2"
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
  nodeSelector:
    nvidia.com/gpu.product: NVIDIA-B300-SXM6-AC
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
        sizeLimit: 16Gi
    - name: model-cache
      persistentVolumeClaim:
        claimName: model-cache
