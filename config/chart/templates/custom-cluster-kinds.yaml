{{- if and .Values.customClusterKinds (include "secret-courier.onHost" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: secret-courier-custom-cluster-kinds
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
data:
  kinds.yaml: |
    {{- dict "kinds" .Values.customClusterKinds | toYaml | nindent 4 }}
{{- end }}
{{- if and .Values.customClusterKinds (include "secret-courier.onHub" .) }}
{{- $scopes := include "secret-courier.scopes" . | fromJsonArray }}
{{- range $namespace := prepend $scopes "" | uniq }}
{{- $read := list }}
{{- range $.Values.customClusterKinds }}
{{- /* No Role can cover objects that are in no namespace. */}}
{{- if has $namespace (ternary (list "") $scopes (eq (lower (.scope | default "")) "cluster")) }}
{{- $read = append $read (splitList "." .resource) }}
{{- end }}
{{- end }}
{{- if $read }}
{{- include "secret-courier.boundRole" (list $ $namespace "secret-courier-custom-cluster-kinds") }}
  {{- range $read }}
  - apiGroups: [{{ rest . | join "." | quote }}]
    resources: [{{ first . | quote }}]
    verbs: [get, list, watch]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
