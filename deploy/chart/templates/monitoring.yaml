{{- $workload := include "lastcall.workload" . }}
{{- if and $workload (include "lastcall.on" .Values.enablePrometheusServer) }}
{{- $id := list . $workload }}
{{- $queue := eq $workload "deployment" }}
{{- if $queue }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lastcall.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lastcall.labels" $id | nindent 4 }}
spec:
  selector: {{- include "lastcall.selector" $id | nindent 4 }}
  ports:
    - { name: http-metrics, port: {{ int .Values.prometheusServerPort }}, targetPort: http-metrics }
{{- end }}
{{- $monitor := ternary .Values.serviceMonitor .Values.podMonitor $queue }}
{{- if include "lastcall.on" $monitor.create }}
---
apiVersion: monitoring.coreos.com/v1
kind: {{ ternary "ServiceMonitor" "PodMonitor" $queue }}
metadata:
  name: {{ include "lastcall.fullname" . }}
  namespace: {{ $monitor.namespace | default .Release.Namespace | quote }}
  labels: {{- merge dict ($monitor.labels | default dict) (include "lastcall.labels" $id | fromYaml) | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  sampleLimit: {{ int $monitor.sampleLimit }}
  namespaceSelector:
    matchNames: [{{ .Release.Namespace | quote }}]
  selector:
    matchLabels: {{- include "lastcall.selector" $id | nindent 6 }}
  {{ ternary "endpoints" "podMetricsEndpoints" $queue }}:
    - {{- include "lastcall.fields" (dict "port" "http-metrics" "path" "/metrics" "interval" $monitor.interval) | nindent 6 }}
{{- end }}
{{- if .Values.prometheusRule.create }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "lastcall.fullname" . }}
  namespace: {{ .Values.prometheusRule.namespace | default .Release.Namespace | quote }}
  labels: {{- merge dict .Values.prometheusRule.labels (include "lastcall.labels" $id | fromYaml) | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
