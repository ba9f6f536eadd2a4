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

{{/*
The names of our CRDs that are on the cluster and not this release's, as after
`kubectl apply -k config/crd`. Helm refuses to install over those.
*/}}
{{- define "secret-courier.foreignCRDs" -}}
{{- $names := list }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $name := ($.Files.Get $path | fromYaml).metadata.name }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- if or (ne $release $.Release.Name) (ne $namespace $.Release.Namespace) }}
{{- $names = append $names $name }}
{{- end }}
{{- end }}
{{- end }}
{{- join " " $names }}
{{- end }}

{{/*
Whether this release has the objects of the hub, and those of the host, which runs the Pod.
Unless externalHub.part is set, those are one cluster. After helm upgrade --reuse-values, externalHub may be absent.
*/}}
{{- define "secret-courier.onHub" -}}
{{- if ne ((.Values.externalHub).part | default "") "host" }}true{{ end }}
{{- end }}

{{- define "secret-courier.onHost" -}}
{{- if ne ((.Values.externalHub).part | default "") "hub" }}true{{ end }}
{{- end }}

{{/*
Where the controller has rights, as JSON: each of watchNamespaces and its own, or only "" for the whole hub.
*/}}
{{- define "secret-courier.scopes" -}}
{{- with .Values.watchNamespaces }}{{ append . $.Release.Namespace | uniq | toJson }}{{ else }}[""]{{ end }}
{{- end }}

{{/*
A binding of the controller to a role, and then that role up to its rules, which must follow.
It takes a list of the root, one of secret-courier.scopes, and the role's name.
*/}}
{{- define "secret-courier.boundRole" -}}
{{- $root := index . 0 }}{{ $namespace := index . 1 }}{{ $name := index . 2 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "secret-courier.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: {{ $root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "secret-courier.labels" $root | nindent 4 }}
rules:
{{- end }}
