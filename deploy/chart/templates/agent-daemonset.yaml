{{- if eq (include "lastcall.workload" .) "daemonset" }}
{{- if .Values.targetNodeOs | default "" | lower | contains "windows" }}
{{- fail "targetNodeOs: there is no Windows image. Set queueURL instead: queue mode drains Windows nodes from a Linux one." }}
{{- end }}
{{- $id := list . "daemonset" }}
{{- $selector := set (include "lastcall.selector" $id | fromYaml) "kubernetes.io/os" "linux" }}
{{- /* It runs on every node and computes little, so it does without a large nursery and optimising compilers. */}}
{{- $lean := list "--max-semi-space-size=1" "--no-opt" "--no-maglev" "--no-sparkplug" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "lastcall.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lastcall.labels" $id | nindent 4 }}
spec:
  {{- with .Values.updateStrategy }}
  updateStrategy: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    {{- include "lastcall.agent.pod" (dict "root" . "selector" $selector
      "nodeFlags" $lean
      "labels" .Values.linuxPodLabels
      "annotations" .Values.linuxPodAnnotations
      "spec" (dict
        "priorityClassName" .Values.daemonsetPriorityClassName
        "hostNetwork" (include "lastcall.on" .Values.useHostNetwork | empty | not)
        "dnsPolicy" (coalesce .Values.dnsPolicy .Values.linuxDnsPolicy "ClusterFirstWithHostNet")
        "nodeSelector" (merge (dict "kubernetes.io/os" "linux") (coalesce .Values.linuxNodeSelector .Values.nodeSelector .Values.daemonsetNodeSelector | default dict))
        "affinity" (coalesce .Values.linuxAffinity .Values.affinity .Values.daemonsetAffinity)
        "tolerations" (coalesce .Values.linuxTolerations .Values.tolerations .Values.daemonsetTolerations))) | nindent 4 }}
{{- end }}
