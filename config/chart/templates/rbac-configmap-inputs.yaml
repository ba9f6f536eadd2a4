{{- /* After helm upgrade --reuse-values, configMapInputs may be absent. */}}
{{- if and (.Values.configMapInputs).enabled (include "secret-courier.onHub" .) }}
{{- range include "secret-courier.scopes" . | fromJsonArray }}
{{- include "secret-courier.boundRole" (list $ . "secret-courier-configmap-inputs") }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
{{- end }}
{{- end }}
