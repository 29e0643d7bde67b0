{{- $name := include "precision.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ include "precision.labels" . }}
spec:
  selector: {{ include "precision.labels" . }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 9464, targetPort: http}
---
# Its name resolves to every ready replica, so clients spread their calls over them.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-headless
  labels: {{ include "precision.labels" . }}
spec:
  clusterIP: None
  selector: {{ include "precision.labels" . }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
