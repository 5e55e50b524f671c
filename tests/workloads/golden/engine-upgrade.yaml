apiVersion: v1
kind: Pod
metadata:
  name: chat-9be9ad186b-0
  namespace: prod
  labels:
    app.kubernetes.io/component: worker
    app.kubernetes.io/managed-by: relayout
    relayout.dev/index: "0"
    relayout.dev/layout: chat
    relayout.dev/revision: 9be9ad186b
    relayout.dev/serving: "true"
spec:
  automountServiceAccountToken: false
  containers:
    - name: engine
      args:
        - /mnt/models/models/DeepSeek-V4.1-Flash
        - --served-model-name
        - deepseek-v41-flash
        - --tensor-parallel-size
        - "8"
        - --enable-expert-parallel
        - --max-model-len
        - "32768"
        - --max-num-batched-tokens
        - "8192"
        - --max-num-seqs
        - "32"
        - --no-enable-prefix-caching
        - --gpu-memory-utilization
        - "0.85"
        - --engram-config
        - '{"cpu_offload":false}'
        - --enable-prompt-tokens-details
        - --shutdown-timeout
        - "300"
        - --host
        - "0.0.0.0"
        - --port
        - "8000"
        - --tokenizer-mode=deepseek_v41
        - --reasoning-parser=deepseek_v41
        - --tool-call-parser=deepseek_v41
        - --enable-auto-tool-choice
      command:
        - vllm
        - serve
      env:
        - name: VLLM_ENGINE_READY_TIMEOUT_S
          value: "86400"
      image: vllm/vllm-openai:v0.32.0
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
          nvidia.com/gpu: "8"
        requests:
          nvidia.com/gpu: "8"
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
        - name: model
          mountPath: /mnt/models/models
          readOnly: true
  enableServiceLinks: false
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
    - name: model
      persistentVolumeClaim:
        claimName: models
