{{- define "relayout.rules.layouts" }}
- apiGroups: [relayout.dev]
  resources: [servinglayouts]
  verbs: [get, list, watch]
- apiGroups: [relayout.dev]
  resources: [servinglayouts/status]
  verbs: [update]
- apiGroups: [""]
  resources: [pods, services, serviceaccounts]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, patch, delete]
# The keys of each layout's gateway.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create]
# To say why a worker failed.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get, list, watch, create, patch, delete]
# For gateways and Jobs. It can pass on only what it holds itself.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "relayout.rules.cluster" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [servinglayouts.relayout.dev]
  verbs: [get]
{{- end }}

{{- define "relayout.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "relayout.name" . }}]
  verbs: [get, update]
{{- end }}

{{- define "relayout.rules.telemetry" }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "relayout.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "relayout.labels" . | nindent 4 }}

{{- $scopes := dict "layouts" .Values.watchNamespace "cluster" "" "lease" .Release.Namespace }}
{{- if and .Values.watchNamespace .Values.telemetry.dcgmService }}
{{- $_ := set $scopes "telemetry" (dir .Values.telemetry.dcgmService) }}
{{- end }}
{{- range $purpose, $namespace := $scopes }}
{{- include "relayout.grant" (dict "root" $ "purpose" $purpose "namespace" $namespace "rules" (print "relayout.rules." $purpose)) }}
{{- end }}
