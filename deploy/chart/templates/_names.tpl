{{/* A release that replaces aws-node-termination-handler keeps its names, on which selectors and IRSA depend. */}}
{{- define "lastcall.name" -}}
{{- $inherited := contains "aws-node-termination-handler" .Release.Name | ternary "aws-node-termination-handler" .Chart.Name -}}
{{- .Values.nameOverride | default $inherited | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "lastcall.fullname" -}}
{{- $name := include "lastcall.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes (list $ COMPONENT), as do the two that follow. */}}
{{- define "lastcall.nameOf" -}}
{{- include "lastcall.fullname" (first .) | trunc 56 | trimSuffix "-" }}-{{ last . -}}
{{- end -}}

{{- define "lastcall.selector" -}}
app.kubernetes.io/name: {{ include "lastcall.name" (first .) | quote }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "lastcall.labels" -}}
{{- $root := first . -}}
{{- $labels := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/part-of" $root.Release.Name
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_") -}}
{{- merge (include "lastcall.selector" . | fromYaml) ($root.Values.customLabels | default dict) $labels | toYaml -}}
{{- end -}}

{{- define "lastcall.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "lastcall.on" .Values.serviceAccount.create | empty | ternary "default" (include "lastcall.fullname" .)) -}}
{{- end -}}

{{/* Not empty if the switch is on. Tools that set values often write them as text. */}}
{{- define "lastcall.on" -}}
{{- if has (toString . | lower) (list "true" "t" "1") }}on{{ end -}}
{{- end -}}

{{/* Not empty if the value is set, where 0 and false count as set. */}}
{{- define "lastcall.given" -}}
{{- if not (has (toString .) (list "<nil>" "" "-1" "[]")) }}given{{ end -}}
{{- end -}}

{{/* With --reuse-values, Helm puts the defaults of the release's last chart in the place of this one's. */}}
{{- define "lastcall.requireDefaults" -}}
{{- $needsNewDefaults := or (.Values.guard).enabled (.Values.dashboard).create -}}
{{- if or (not .Values.agent) (and $needsNewDefaults (not (.Values.guard).tls)) -}}
{{- fail (printf "--reuse-values hides this chart's defaults. Run: helm get values %s -n %s -o yaml > your-values.yaml, and pass -f your-values.yaml in its place" .Release.Name .Release.Namespace) -}}
{{- end -}}
{{- end -}}

{{/* "deployment" for queue mode, "daemonset" for metadata mode, or empty with no agent. */}}
{{- define "lastcall.workload" -}}
{{- include "lastcall.requireDefaults" . -}}
{{- if .Values.agent.enabled -}}
{{- $switch := .Values.enableSqsTerminationDraining -}}
{{- if or (include "lastcall.on" $switch) (and (not (include "lastcall.given" $switch)) .Values.queueURL) }}deployment{{ else }}daemonset{{ end -}}
{{- end -}}
{{- end -}}

{{/* The DaemonSets' names by operating system, as a YAML map. */}}
{{- define "lastcall.daemonsets" -}}
{{- $systems := .Values.targetNodeOs | default "linux" | lower -}}
{{- if not (regexMatch "linux|windows" $systems) }}{{ fail "targetNodeOs must name linux, windows or both" }}{{ end -}}
{{- if contains "linux" $systems }}
linux: {{ include "lastcall.fullname" . | quote }}
{{- end }}
{{- if contains "windows" $systems }}
windows: {{ print (include "lastcall.fullname" . | trunc 59 | trimSuffix "-") "-win" | quote }}
{{- end }}
{{- end -}}
