{{- $shared := .Values.serviceAccount | default dict -}}
{{- if include "agents.makesAccount" . }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "agents.account" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "agents.labels" . | nindent 4 }}
  {{- with $shared.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
{{- if .Values.healthDigest.enabled -}}
{{- $account := printf "%s-health-digest" (include "agents.name" .) -}}
{{- $snapshot := include "agents.configMap" . -}}
{{- /* Releases of one name in two namespaces may read the same ConfigMap. */ -}}
{{- $role := printf "%s.%s" $account .Release.Namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "agents.labels" . | nindent 4 }}
  {{- with $shared.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- if .Values.healthDigest.createRole }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ dir $snapshot | quote }}
  labels: {{- include "agents.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ base $snapshot | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ dir $snapshot | quote }}
  labels: {{- include "agents.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
{{- end }}
