{{- define "lastcall.budget.clusterRules" }}
- { apiGroups: [""], resources: [nodes], verbs: [list, watch] }
- { apiGroups: [config.openshift.io], resources: [infrastructures], verbs: [get, list, watch] }
{{- end }}

{{- define "lastcall.budget.configMapRules" }}
- { apiGroups: [""], resources: [configmaps], verbs: [create] }
- { apiGroups: [""], resources: [configmaps], resourceNames: [{{ quote .configMap }}], verbs: [get, list, watch, patch] }
{{- end }}

{{- with and .Values.budget.enabled .Values.budget }}
{{- $namespace := .namespace | default $.Release.Namespace }}
{{- include "lastcall.helper" (dict "root" $ "component" "budget"
  "args" (list (print "--configmap=" $namespace "/" .configMap) "--watch")
  "flags" (dict "platform" .platform "load-balancer" .loadBalancer "in-flight" .inFlight)) }}
{{- if include "lastcall.on" $.Values.rbac.create }}
{{- $name := include "lastcall.nameOf" (list $ "budget") }}
{{- $grant := dict "root" $ "name" $name "component" "budget" "account" $name }}
{{- include "lastcall.grant" (merge (dict "rules" (include "lastcall.budget.clusterRules" .)) $grant) }}
{{- include "lastcall.grant" (merge (dict "rules" (include "lastcall.budget.configMapRules" .) "namespace" $namespace) $grant) }}
{{- end }}
{{- end }}
