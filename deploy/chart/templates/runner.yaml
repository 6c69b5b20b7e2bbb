{{- with $namespace := include "agents.runnerNamespace" . }}
{{- if eq $namespace $.Release.Namespace }}
{{- fail "Whoever makes Jobs in a namespace can read its Secrets. Set runner.namespace to a new one." }}
{{- end }}
{{- $labels := include "agents.labels" $ }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: no-secrets
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  hard:
    secrets: "0"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# It is needed even without runner.network: each pod is open at first, while it is still empty, to
# show that its probe can succeed.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: open
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      tick-agents/network: open
  policyTypes: [Egress]
  egress: {{- $.Values.runner.egress | default (list dict) | toYaml | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: runner
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  # A WebSocket starts with a GET, and newer servers ask for `create` too.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ quote $namespace }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: runner
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: runner
subjects:
  - kind: ServiceAccount
    name: {{ include "agents.account" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
