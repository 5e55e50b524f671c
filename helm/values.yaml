# The image of the operator, which gateways and benchmark Jobs also run.
image:
  repository: localhost/relayout
  tag: dev
  # "sha256:...". It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# Such as [{name: registry}]. Each Secret must exist here and in every namespace that has layouts.
imagePullSecrets: []

# The one namespace whose layouts this release serves. Empty means all.
watchNamespace: ""

# Where sweeps get GPU data when a layout names no source. Set at most one.
telemetry:
  # dcgm-exporter's Service, such as gpu-operator/nvidia-dcgm-exporter.
  dcgmService: ""
  prometheusUrl: ""

crd:
  # Turn this off in every release but one, where several share a cluster.
  install: true

rbac:
  # Lets the built-in view, edit and admin roles see and change layouts.
  userRoles: true

# One replica leads, and the others stand by.
replicas: 1
# A thousand layouts take under 150 MiB, and the limit leaves room for large ones.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
# Set runAsUser to null where the platform assigns one, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
env: []
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# A ServiceMonitor for the operator, and PodMonitors for gateways and workers.
# They need the Prometheus Operator.
monitors:
  enabled: false
  interval: 30s
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Closes the workers' ports and the gateways' admin ports to all but relayout and Prometheus.
networkPolicy:
  enabled: false
  # The namespaces that have layouts. Empty means watchNamespace, or else the release's.
  namespaces: []
  # Peers, as in a NetworkPolicy, that may call gateways. Empty means anybody.
  clients: []
  # Peers that may read metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
