{{- $workload := include "lastcall.workload" . }}
{{- with and $workload (include "lastcall.agent.secrets" . | fromYaml) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "lastcall.nameOf" (list $ "agent") }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "lastcall.labels" (list $ $workload) | nindent 4 }}
data:
  {{- range $variable, $text := . }}
  {{ $variable }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
