{{- $values := .Values -}}
{{- if not $values.image -}}
{{- fail "No image is named. Build the Dockerfile, put the image where your cluster can pull it, and pass --set image=NAME:TAG." -}}
{{- end -}}
{{- if and (gt (int $values.shards) 1) (not $values.databaseSecret) -}}
{{- fail "Shards share their locks and the daily cap through one PostgreSQL. Set databaseSecret to the Secret that holds AGENTS_DB_URL." -}}
{{- end -}}
{{- $repos := include "agents.repos" $values.repos -}}
{{- $noRepos := "No repository is named. Pass --set repos=owner/name." -}}

{{- if $values.tick.enabled }}
{{- $own := dict "REPO" (required $noRepos $repos) }}
---
{{ include "agents.cronJob" (dict "root" . "name" "tick" "job" $values.tick "own" $own "shards" $values.shards) }}
{{- end }}

{{- if $values.healthDigest.enabled }}
{{- $where := include "agents.repos" $values.healthDigest.repos | default $repos }}
{{- $own := dict "REPO" (required $noRepos $where) "HEALTH_CONFIGMAP" (include "agents.configMap" .) }}
{{- $account := printf "%s-health-digest" (include "agents.name" .) }}
---
{{ include "agents.cronJob" (dict "root" . "name" "health-digest" "job" $values.healthDigest "own" $own "account" $account) }}
{{- end }}

{{- if $values.issueWorker.enabled }}
{{- $own := dict "REPO" (required $noRepos $repos) }}
{{- $attempt := dict "name" "WORK_TIMEOUT" "seconds" "2400" }}
---
{{ include "agents.cronJob" (dict "root" . "name" "issue-worker" "job" $values.issueWorker "own" $own "shards" $values.shards "attempt" $attempt) }}
{{- end }}

{{- if $values.loop.enabled }}
{{- $repo := include "agents.repos" $values.loop.repo | required "The loop needs its repository. Set loop.repo to owner/name." }}
{{- $approvers := include "agents.text" $values.loop.approvers | required "Set loop.approvers to the logins whose label may start the loop." }}
{{- $own := dict "LOOP_REPO" $repo "LOOP_APPROVERS" $approvers }}
{{- $attempt := dict "name" "LOOP_TIMEOUT" "seconds" "1200" }}
---
{{ include "agents.cronJob" (dict "root" . "name" "loop" "command" $values.loop.command "job" $values.loop "own" $own "attempt" $attempt) }}
{{- end }}
