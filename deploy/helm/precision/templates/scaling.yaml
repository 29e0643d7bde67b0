apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "precision.name" . }}
  labels: {{ include "precision.labels" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "precision.labels" . }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "precision.name" . }}
  labels: {{ include "precision.labels" . }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "precision.name" . }}}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuPercent }}}
{{- end }}
