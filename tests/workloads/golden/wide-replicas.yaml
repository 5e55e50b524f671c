apiVersion: v1
kind: Service
metadata:
  name: chat-groups
  namespace: prod
  labels:
    app.kubernetes.io/component: worker
    app.kubernetes.io/managed-by: relayout
    relayout.dev/layout: chat
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: worker
    relayout.dev/layout: chat
---
apiVersion: v1
kind: Pod
metadata:
  name: chat-69dcd9ac14-0
  namespace: prod
  labels:
    app.kubernetes.io/component: worker
    app.kubernetes.io/managed-by: relayout
    relayout.dev/group: chat-69dcd9ac14-0
    relayout.dev/group-size: "2"
    relayout.dev/index: "0"
    relayout.dev/layout: chat
    relayout.dev/pod-index: "0"
    relayout.dev/revision: 69dcd9ac14
    relayout.dev/serving: "true"
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              relayout.dev/group: chat-69dcd9ac14-0
          topologyKey: kubernetes.io/hostname
  automountServiceAccountToken: false
  containers:
    - name: engine
      args:
        - --model-path
        - /mnt/models/models/DeepSeek-V3
        - --served-model-name
        - deepseek-v3
        - --tp-size
        - "16"
        - --ep-size
        - "16"
        - --nnodes
        - "2"
        - --node-rank
        - "0"
        - --dist-init-addr
        - $(LWS_LEADER_ADDRESS):20000
        - --context-length
        - "65536"
        - --enable-metrics
        - --enable-cache-report
        - --host
        - "0.0.0.0"
        - --port
        - "8000"
        - --tool-call-parser=deepseekv3
      command:
        - python3
        - -m
        - sglang.launch_server
      env:
        - name: LWS_LEADER_ADDRESS
          value: chat-69dcd9ac14-0.chat-groups.prod
        - name: LWS_GROUP_SIZE
          value: "2"
        - name: LWS_WORKER_INDEX
          value: "0"
        - name: SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION
          value: "0"
        - name: SGLANG_WARMUP_TIMEOUT
          value: "86400"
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
  hostname: chat-69dcd9ac14-0
  restartPolicy: Never
  shareProcessNamespace: true
  subdomain: chat-groups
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
---
apiVersion: v1
kind: Pod
metadata:
  name: chat-69dcd9ac14-0-1
  namespace: prod
  labels:
    app.kubernetes.io/component: worker
    app.kubernetes.io/managed-by: relayout
    relayout.dev/group: chat-69dcd9ac14-0
    relayout.dev/group-size: "2"
    relayout.dev/index: "0"
    relayout.dev/layout: chat
    relayout.dev/pod-index: "1"
    relayout.dev/revision: 69dcd9ac14
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              relayout.dev/group: chat-69dcd9ac14-0
          topologyKey: kubernetes.io/hostname
  automountServiceAccountToken: false
  containers:
    - name: engine
      args:
        - --model-path
        - /mnt/models/models/DeepSeek-V3
        - --served-model-name
        - deepseek-v3
        - --tp-size
        - "16"
        - --ep-size
        - "16"
        - --nnodes
        - "2"
        - --node-rank
        - "1"
        - --dist-init-addr
        - $(LWS_LEADER_ADDRESS):20000
        - --context-length
        - "65536"
        - --enable-metrics
        - --enable-cache-report
        - --host
        - "0.0.0.0"
        - --port
        - "8000"
        - --tool-call-parser=deepseekv3
      command:
        - python3
        - -m
        - sglang.launch_server
      env:
        - name: LWS_LEADER_ADDRESS
          value: chat-69dcd9ac14-0.chat-groups.prod
        - name: LWS_GROUP_SIZE
          value: "2"
        - name: LWS_WORKER_INDEX
          value: "1"
        - name: SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION
          value: "0"
        - name: SGLANG_WARMUP_TIMEOUT
          value: "86400"
      image: lmsysorg/sglang:v0.5.23
      lifecycle:
        preStop:
          exec:
            command:
              - sh
              - -c
              - "while grep -h ':[0-9A-F]\\{4\\} 01 ' /proc/net/tcp* | grep -qv ' \\([0-9A-F]*\\):.... \\1:'; do\n  sleep 1\ndone\n"
      resources:
        limits:
          nvidia.com/gpu: "8"
        requests:
          nvidia.com/gpu: "8"
      securityContext:
        allowPrivilegeEscalation: false
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - name: shm
          mountPath: /dev/shm
        - name: model
          mountPath: /mnt/models/models
          readOnly: true
  enableServiceLinks: false
  hostname: chat-69dcd9ac14-0-1
  restartPolicy: Never
  shareProcessNamespace: true
  subdomain: chat-groups
  terminationGracePeriodSeconds: 333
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
