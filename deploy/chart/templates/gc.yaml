{{- define "lastcall.gc.rules" }}
- { apiGroups: [""], resources: [pods], verbs: [list, watch, delete] }
- { apiGroups: [batch], resources: [jobs], verbs: [get, list, watch] }
- { apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list, watch] }
{{- end }}

{{- with and .Values.gc.enabled .Values.gc }}
{{- include "lastcall.helper" (dict "root" $ "component" "gc"
  "args" (list (empty .namespace | ternary "--all-namespaces" (print "--namespace=" .namespace)))
  "flags" (dict "selector" .selector "strategy" .strategy "delete-delay" .deleteDelay "failed-after" .failedAfter)) }}
{{- if include "lastcall.on" $.Values.rbac.create }}
{{- $name := include "lastcall.nameOf" (list $ "gc") }}
{{- include "lastcall.grant" (dict "root" $ "name" $name "component" "gc" "account" $name "namespace" .namespace "rules" (include "lastcall.gc.rules" .)) }}
{{- end }}
{{- end }}
