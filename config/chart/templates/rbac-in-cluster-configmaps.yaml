{{- if and .Values.inClusterConfigMaps.enabled (include "secret-courier.onHub" .) }}
{{- range include "secret-courier.scopes" . | fromJsonArray }}
{{- include "secret-courier.boundRole" (list $ . "secret-courier-in-cluster-configmaps") }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
{{- end }}
{{- end }}
