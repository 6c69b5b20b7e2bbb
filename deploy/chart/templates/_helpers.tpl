{{/* The start of every name. A shard's host name adds 26 characters, may have 63, and has no dot. */}}
{{- define "agents.name" -}}
{{- $short := .Release.Name | replace "." "-" | trunc 36 -}}
{{- if eq $short .Release.Name -}}
{{ $short }}
{{- else -}}
{{ trunc 27 $short }}-{{ sha256sum .Release.Name | trunc 8 }}
{{- end -}}
{{- end -}}

{{- define "agents.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* A value as a variable's text. Printed plainly, 2000000 would be 2e+06. */}}
{{- define "agents.text" -}}
{{- if kindIs "slice" . -}}
{{ join "," . }}
{{- else if kindIs "string" . -}}
{{ trim . }}
{{- else if not (kindIs "invalid" .) -}}
{{ toJson . }}
{{- end -}}
{{- end -}}

{{/* Repositories as REPO takes them. A slip is refused now, not in each pod. */}}
{{- define "agents.repos" -}}
{{- $names := regexFindAll `[^\s,]+` (include "agents.text" .) -1 -}}
{{- range $names -}}
{{- if not (regexMatch `^(https?://[^/]+/)?[\w-]+/([\w.-]+|\*)/*$` .) -}}
{{- fail (printf "%q is not a repository. Write it as owner/name or owner/*." .) -}}
{{- end -}}
{{- end -}}
{{ join "," $names }}
{{- end -}}

{{/* The account of the jobs that have none of their own. Empty: the namespace's default. */}}
{{- define "agents.account" -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- if $account.name -}}
{{ $account.name }}
{{- else if include "agents.makesAccount" . -}}
{{ include "agents.name" . }}
{{- end -}}
{{- end -}}

{{/* "true" if the chart makes that account. The runner's rights never go to `default` unasked. */}}
{{- define "agents.makesAccount" -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- if or $account.create $account.annotations (and (include "agents.runnerNamespace" .) (not $account.name)) }}true{{ end -}}
{{- end -}}

{{/* Where the runner's Jobs go. Empty while the runner is off. */}}
{{- define "agents.runnerNamespace" -}}
{{- $runner := .Values.runner | default dict -}}
{{- if $runner.enabled -}}
{{- $name := printf "%s-%s" .Release.Namespace (include "agents.name" .) -}}
{{- if gt (len $name) 56 -}}
{{- $name = printf "%s-%s" (trunc 47 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{ $runner.namespace | default (printf "%s-runner" $name) }}
{{- end -}}
{{- end -}}

{{/*
A pod's volumes and mounts, as JSON. /tmp is an emptyDir, unless the values mount another volume
there or have their own volume named tmp.
*/}}
{{- define "agents.storage" -}}
{{- $volumes := .Values.volumes | default list -}}
{{- $mounts := .Values.volumeMounts | default list -}}
{{- $isMounted := false -}}
{{- range $mounts }}{{ $isMounted = or $isMounted (eq (toString .mountPath | clean) "/tmp") }}{{ end -}}
{{- $isNamed := false -}}
{{- range $volumes }}{{ $isNamed = or $isNamed (eq (toString .name) "tmp") }}{{ end -}}
{{- if not $isMounted -}}
{{- $mounts = prepend $mounts (dict "name" "tmp" "mountPath" "/tmp") -}}
{{- if not $isNamed }}{{ $volumes = prepend $volumes (dict "name" "tmp" "emptyDir" dict) }}{{ end -}}
{{- end -}}
{{ dict "volumes" $volumes "mounts" $mounts | toJson }}
{{- end -}}

{{/* The snapshot, as namespace/name. */}}
{{- define "agents.configMap" -}}
{{- $name := .Values.healthDigest.configMap -}}
{{ contains "/" $name | ternary $name (printf "%s/%s" .Release.Namespace $name) }}
{{- end -}}

{{/*
A job's variables, as JSON. The time limits are always among them, so that no Secret can
make a run outlast its deadline. So is CONCURRENT_CALLS, since a Secret made from agents.env
holds the value that fitted another machine.
*/}}
{{- define "agents.env" -}}
{{- $values := .root.Values -}}
{{- $env := dict "HOME" "/tmp" "AGENTS_IMAGE" $values.image "SHARDS" (toString .shards) -}}
{{- $limits := dict "TICK_TIMEOUT" "1500" "MODEL_TIMEOUT" "600" -}}
{{- with .attempt }}{{ $_ := set $limits .name .seconds }}{{ end -}}
{{- $owned := dict "REPO" "repos" "SHARDS" "shards" "JOB_COMPLETION_INDEX" "shards" "HEALTH_CONFIGMAP" "healthDigest.configMap" "LOOP_REPO" "loop.repo" "LOOP_APPROVERS" "loop.approvers" -}}
{{- if .runsCommands -}}
{{- $_ := merge $owned (dict "RUNNER" "runner.enabled" "RUNNER_NAMESPACE" "runner.namespace" "RUNNER_IMAGE" "runner.image" "RUNNER_NETWORK" "runner.network") -}}
{{- $image := required "The runner needs an image with your tools. Set runner.image." $values.runner.image -}}
{{- $network := ternary "1" "0" ($values.runner.network | default false) -}}
{{- $_ := merge $env (dict "RUNNER" "kubernetes" "RUNNER_NAMESPACE" (include "agents.runnerNamespace" .root) "RUNNER_IMAGE" $image "RUNNER_NETWORK" $network "KUBECONFIG" "") -}}
{{- $_ := merge $limits (dict "RUNNER_TIMEOUT" "600" "RUNNER_START_TIMEOUT" "300") -}}
{{- end -}}
{{- range list $values.env .job.env -}}
{{- range $name, $value := . -}}
{{- with get $owned $name -}}
{{- fail (printf "The chart sets %s. Take it out of env, and use the value %s." $name .) -}}
{{- end -}}
{{- $_ := set $env $name (include "agents.text" $value) -}}
{{- end -}}
{{- end -}}
{{- range $name, $default := $limits -}}
{{- $seconds := get $env $name | default $default -}}
{{- if not (regexMatch `^0*[1-9][0-9]{0,4}$` $seconds) -}}
{{- fail (printf "%s is %q. Set it to a whole number of seconds." $name $seconds) -}}
{{- end -}}
{{- $_ := set $env $name $seconds -}}
{{- end -}}
{{- if not (get $env "CONCURRENT_CALLS") -}}
{{- $_ := set $env "CONCURRENT_CALLS" (include "agents.concurrentCalls" (dict "root" .root "env" $env "resources" .resources)) -}}
{{- else if not (regexMatch `^0*([1-9]|[12][0-9]|3[0-2])$` $env.CONCURRENT_CALLS) -}}
{{- fail (printf "CONCURRENT_CALLS is %q. Set it to a whole number from 1 to 32, or take it out of env." $env.CONCURRENT_CALLS) -}}
{{- end -}}
{{- if and $values.databaseSecret (hasKey $env "AGENTS_DB_URL") -}}
{{- fail "Both databaseSecret and env give AGENTS_DB_URL. Take it out of env." -}}
{{- end -}}
{{ merge $env .own | toJson }}
{{- end -}}

{{/*
The longest run, and 300 seconds to pull the image and to publish. An attempt always has room
for a checker, since CHECKER_MODEL may be in a Secret. With the runner it has room for each of four
commands, and any run may be waiting for the runner's pod when its time is up.
*/}}
{{- define "agents.deadline" -}}
{{- $run := atoi .env.TICK_TIMEOUT -}}
{{- with .attempt -}}
{{- $commands := ternary (mul 4 (get $.env "RUNNER_TIMEOUT" | atoi)) 0 $.runsCommands -}}
{{- $run = max $run (add (get $.env .name | atoi) 600 (atoi $.env.MODEL_TIMEOUT) $commands) -}}
{{- end -}}
{{- if .runsCommands }}{{ $run = add $run (atoi .env.RUNNER_START_TIMEOUT) }}{{ end -}}
{{ add $run 300 }}
{{- end -}}
