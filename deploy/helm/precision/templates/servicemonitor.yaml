{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "precision.name" . }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  selector:
    matchLabels: {{ include "precision.labels" . }}
  endpoints:
    - port: http
      {{- if not .Values.insecure }}
      scheme: https
      authorization:
        credentials: {name: {{ .Values.secrets.tokens }}, key: metrics}
      tlsConfig:
        serverName: {{ include "precision.name" . }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ .Values.secrets.tls }}, key: ca.crt}
        {{- if .Values.mutualTls }}
        cert:
          secret: {name: {{ .Values.secrets.tls }}, key: tls.crt}
        keySecret: {name: {{ .Values.secrets.tls }}, key: tls.key}
        {{- end }}
      {{- end }}
{{- end }}
