{{- if include "secret-courier.onHub" . }}
{{- $kinds := .Files.Get "files/cluster-kinds.yaml" | fromYaml }}
{{- range $kind := .Values.clusterKinds }}
{{- $read := get $kinds $kind }}
{{- /* No Role can cover objects that are in no namespace. */}}
{{- range ternary (list "") (include "secret-courier.scopes" $ | fromJsonArray) (eq $read.scope "Cluster") }}
{{- include "secret-courier.boundRole" (list $ . (print "secret-courier-cluster-kind-" $kind)) }}
  - apiGroups: [{{ quote $read.group }}]
    resources: [{{ quote $read.resource }}]
    verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- end }}
