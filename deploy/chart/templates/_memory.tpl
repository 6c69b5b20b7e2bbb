{{/* A Kubernetes quantity, such as 1.5Gi, 900M, 1e9 or 1073741824, in bytes. */}}
{{- define "agents.bytes" -}}
{{- $text := include "agents.text" . -}}
{{- $number := regexFind `^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?` $text -}}
{{- $units := dict "" 1 "n" 1e-9 "u" 1e-6 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 -}}
{{- $size := 1 -}}
{{- range list "Ki" "Mi" "Gi" "Ti" "Pi" "Ei" -}}
{{- $size = mul $size 1024 -}}
{{- $_ := set $units . $size -}}
{{- end -}}
{{- $unit := get $units (trimPrefix $number $text) -}}
{{- if not (and $number $unit) -}}
{{- fail (printf "%q is no amount of memory. Write it like 512Mi or 2Gi." $text) -}}
{{- end -}}
{{ mulf $number $unit }}
{{- end -}}

{{/* "true" if TMPDIR is on a volume that is kept in memory. Takes root and env. */}}
{{- define "agents.tempIsInMemory" -}}
{{- $storage := include "agents.storage" .root | fromJson -}}
{{- $temp := printf "%s/" (get .env "TMPDIR" | default "/tmp" | clean) -}}
{{- range $volume := $storage.volumes -}}
{{- if eq (get ($volume.emptyDir | default dict) "medium") "Memory" -}}
{{- range $storage.mounts -}}
{{- if and (eq .name $volume.name) (hasPrefix (printf "%s/" (clean .mountPath)) $temp) }}true{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/*
How many model calls fit at once in a pod's memory limit, or with no limit in its request.
Takes root, env and resources. cli/setup/sizing.py has the same rule, and explains its figures.
*/}}
{{- define "agents.concurrentCalls" -}}
{{- $limit := get (.resources.limits | default dict) "memory" -}}
{{- $request := get (.resources.requests | default dict) "memory" -}}
{{- $mebibytes := divf (include "agents.bytes" ($limit | default $request | default 0)) 1048576 -}}
{{- $each := ternary 128 384 (empty (include "agents.tempIsInMemory" .)) -}}
{{ divf (subf $mebibytes 384) $each | minf 8 | maxf 1 | int }}
{{- end -}}
