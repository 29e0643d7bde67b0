apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "precision.name" . }}
  labels: {{ include "precision.labels" . }}
data:
  policy.json: {{ dict "entries" .Values.policy | toJson | quote }}
{{- if not .Values.goldens.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "precision.name" . }}
  labels: {{ include "precision.labels" . }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteMany]
  {{- with .Values.goldens.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.goldens.size }}}
{{- end }}
