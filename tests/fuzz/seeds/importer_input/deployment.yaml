apiVersion: v1
kind: Service
metadata: {name: helper}
spec:
  selector: {app: helper}
  ports: [{port: 80, targetPort: 9000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: helper}
spec:
  replicas: 3
  selector: {matchLabels: {app: helper}}
  template:
    metadata:
      labels: {app: helper}
    spec:
      nodeSelector: {pool: large}
      volumes:
        - {name: weights, persistentVolumeClaim: {claimName: weights}}
        - {name: memory, emptyDir: {medium: Memory, sizeLimit: 4Gi}}
      containers:
        - name: logs
          image: example.com/shipper:1
          args: [--follow]
        - name: server
          image: vllm/vllm-openai:v0.33.0
          args: [/weights/helper, --tensor-parallel-size, $(WIDTH), --port, "9000", --seed, "7"]
          env:
            - {name: WIDTH, value: "2"}
            - {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hub, key: read}}}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: LOG_PREFIX, value: "[$(POD)]"}
          resources:
            requests: {cpu: 9, memory: 64Gi}
            limits: {nvidia.com/gpu: 2, memory: 64Gi, example.com/rdma: 1}
          readinessProbe: {httpGet: {path: /health, port: 9000}}
          securityContext: {privileged: false, runAsUser: 1000}
          volumeMounts:
            - {name: weights, mountPath: /weights}
            - {name: memory, mountPath: /dev/shm}
