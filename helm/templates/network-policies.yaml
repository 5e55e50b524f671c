{{- /* Ingress only: the addresses of the API server and of model hubs differ in every cluster. */}}
{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $operator := dict
      "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace))
      "podSelector" (dict "matchLabels" (include "relayout.selector" . | fromYaml)) }}
{{- $gateways := dict "podSelector" (include "relayout.component" "gateway" | fromYaml) }}
{{- $jobs := dict "podSelector" (include "relayout.component" "bench" | fromYaml) }}
{{- $groups := include "relayout.component" "worker" | fromYaml }}
{{- $_ := set $groups "matchExpressions" (list (dict "key" "relayout.dev/group" "operator" "Exists")) }}
{{- $insiders := concat (list $operator $gateways $jobs) $policy.scrapers -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "relayout.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "relayout.labels" . | nindent 4 }}
spec:
  podSelector:
    {{- toYaml $operator.podSelector | nindent 4 }}
  policyTypes: [Ingress]
  {{- with $policy.scrapers }}
  ingress:
    - ports: [{port: 8080}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- range $namespace := $policy.namespaces | default (list (.Values.watchNamespace | default .Release.Namespace)) }}
{{- range $component, $port := dict "gateway" 8001 "worker" 8000 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "relayout.qualifiedName" $ }}-{{ $component }}s
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "relayout.labels" $ | nindent 4 }}
spec:
  podSelector:
    {{- include "relayout.component" $component | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $port }}}]
      from:
        {{- toYaml $insiders | nindent 8 }}
    {{- if eq $component "gateway" }}
    - ports: [{port: 8000}]
      {{- with $policy.clients }}
      from:
        {{- concat (list $operator $jobs) . | toYaml | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
---
# The ranks of a group choose their ports as they start.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "relayout.qualifiedName" $ }}-groups
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "relayout.labels" $ | nindent 4 }}
spec:
  podSelector:
    {{- toYaml $groups | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            {{- toYaml $groups | nindent 12 }}
{{- end }}
{{- end }}
