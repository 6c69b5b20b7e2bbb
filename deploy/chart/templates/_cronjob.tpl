{{/*
Takes root, name, job (its values), own (its variables), and optionally command, shards,
attempt (the name and default of its time limit) and account.
*/}}
{{- define "agents.cronJob" -}}
{{- $values := .root.Values -}}
{{- $_ := set . "shards" (.shards | default 1 | int) -}}
{{- $resources := deepCopy ($values.resources | default dict) -}}
{{- $_ := set . "resources" (mergeOverwrite $resources (.job.resources | default dict)) -}}
{{- /* Only the digest has an account of its own, and only the digest edits no code. */ -}}
{{- $_ := set . "runsCommands" (and (not (hasKey . "account")) (ne (include "agents.runnerNamespace" .root) "")) -}}
{{- $_ := set . "env" (include "agents.env" . | fromJson) -}}
{{- $labels := include "agents.labels" .root | fromYaml | merge (dict "app.kubernetes.io/component" .name) -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "agents.name" .root }}-{{ .name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  schedule: {{ trim .job.schedule | quote }}
  {{- with $values.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ $values.suspend | default false }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
    spec:
      activeDeadlineSeconds: {{ include "agents.deadline" . }}
      {{- /* The next run is the retry. */}}
      {{- if gt .shards 1 }}
      completionMode: Indexed
      completions: {{ .shards }}
      parallelism: {{ .shards }}
      backoffLimitPerIndex: 0
      {{- else }}
      backoffLimit: 0
      {{- end }}
      template:
        metadata:
          labels: {{- merge $labels ($values.podLabels | default dict) | toYaml | nindent 12 }}
          {{- with $values.podAnnotations }}
          annotations: {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: {{ or (hasKey . "account") .runsCommands }}
          {{- /* A cloud mounts a token of its own, so the API server's can stay out. */}}
          {{- with .account | default (include "agents.account" .root) }}
          serviceAccountName: {{ quote . }}
          {{- end }}
          securityContext:
            runAsNonRoot: true
            {{- /* The default is here too, since --reuse-values brings no new one. */}}
            {{- $user := $values.runAsUser | default 10001 | toJson }}
            {{- if ne $user `"auto"` }}
            runAsUser: {{ $user }}
            runAsGroup: {{ $user }}
            fsGroup: {{ $user }}
            {{- end }}
            seccompProfile:
              type: RuntimeDefault
          {{- range $key, $value := pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
          {{- with $value }}
          {{ $key }}: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
          containers:
            - name: agent
              image: {{ quote $values.image }}
              {{- with $values.imagePullPolicy }}
              imagePullPolicy: {{ . }}
              {{- end }}
              args: [agent, {{ .command | default .name }}]
              envFrom:
                {{- range prepend ($values.extraSecrets | default list) $values.existingSecret }}
                - secretRef:
                    name: {{ quote . }}
                {{- end }}
              env:
                {{- with $values.databaseSecret }}
                - name: AGENTS_DB_URL
                  valueFrom:
                    secretKeyRef:
                      name: {{ quote . }}
                      key: {{ quote $values.databaseSecretKey }}
                {{- end }}
                {{- range $name, $value := .env }}
                - name: {{ quote $name }}
                  value: {{ quote $value }}
                {{- end }}
              resources: {{- toYaml .resources | nindent 16 }}
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              {{- $storage := include "agents.storage" .root | fromJson }}
              volumeMounts: {{- toYaml $storage.mounts | nindent 16 }}
          volumes: {{- toYaml $storage.volumes | nindent 12 }}
{{- end -}}
