{{/*
Names do not carry the release's: a hub has one controller, and with fixed names
Helm refuses a second.
*/}}
{{- define "secret-courier.selector" -}}
app.kubernetes.io/name: secret-courier
{{- end }}

{{- define "secret-courier.labels" -}}
{{ include "secret-courier.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A flag's value as the command line wants it. Helm would print a large number as 1e+06. */}}
{{- define "secret-courier.flagValue" -}}
{{- if kindIs "slice" . }}{{ join "," . }}
{{- else if kindIs "string" . }}{{ . }}
{{- else }}{{ toJson . }}
{{- end }}
{{- end }}
