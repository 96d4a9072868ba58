{{/* Takes the user's tolerations, and adds the agent's own taints. Without them, a pod that is replaced during a drain would not come back. */}}
{{- define "lastcall.daemonset.tolerations" -}}
{{- $tolerations := . | default list -}}
{{- if not (has (dict "operator" "Exists") $tolerations) -}}
{{- range list
  "lastcall/terminating"
  "node.kubernetes.io/out-of-service"
  "aws-node-termination-handler/asg-lifecycle-termination"
  "aws-node-termination-handler/rebalance-recommendation"
  "aws-node-termination-handler/scheduled-maintenance"
  "aws-node-termination-handler/spot-itn" -}}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") -}}
{{- end -}}
{{- end -}}
{{- toYaml $tolerations -}}
{{- end -}}

{{- if eq (include "lastcall.workload" .) "daemonset" }}
{{- $id := list . "daemonset" }}
{{- /* It runs on every node and computes little, so it does without a large nursery and optimising compilers. */}}
{{- $lean := list "--max-semi-space-size=1" "--no-opt" "--no-maglev" "--no-sparkplug" }}
{{- range $os, $name := include "lastcall.daemonsets" . | fromYaml }}
{{- $values := $.Values }}
{{- $linux := eq $os "linux" }}
{{- $selector := set (include "lastcall.selector" $id | fromYaml) "kubernetes.io/os" $os }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "lastcall.labels" $id | nindent 4 }}
spec:
  {{- with $values.updateStrategy }}
  updateStrategy: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    {{- include "lastcall.agent.pod" (dict "root" $ "selector" $selector
      "nodeFlags" $lean
      "labels" (get $values (print $os "PodLabels"))
      "annotations" (get $values (print $os "PodAnnotations"))
      "spec" (dict
        "priorityClassName" $values.daemonsetPriorityClassName
        "hostNetwork" (and $linux (include "lastcall.on" $values.useHostNetwork | empty | not))
        "dnsPolicy" (coalesce $values.dnsPolicy (get $values (print $os "DnsPolicy")) (ternary "ClusterFirstWithHostNet" "ClusterFirst" $linux))
        "nodeSelector" (merge (dict "kubernetes.io/os" $os) (coalesce (get $values (print $os "NodeSelector")) $values.nodeSelector $values.daemonsetNodeSelector | default dict))
        "affinity" (coalesce (get $values (print $os "Affinity")) $values.affinity $values.daemonsetAffinity)
        "tolerations" (coalesce (get $values (print $os "Tolerations")) $values.tolerations $values.daemonsetTolerations | include "lastcall.daemonset.tolerations" | fromYamlArray))) | nindent 4 }}
{{- end }}
{{- end }}
