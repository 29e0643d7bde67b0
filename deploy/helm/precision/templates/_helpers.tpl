{{- define "precision.name" -}}
{{ ternary .Release.Name (printf "%s-precision" .Release.Name) (contains "precision" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "precision.labels" -}}
{app.kubernetes.io/name: precision, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
{{- end }}
