{{- /*
A template, not a file under crds/, so that upgrades reach it. Its removal on
uninstall loses nothing: a SecretDelivery is output only.
*/}}
{{- if .Values.crd.enabled }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "secret-courier.labels" . | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
