{{- $name := include "precision.name" . }}
{{- $scheme := ternary "HTTP" "HTTPS" .Values.insecure }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{ include "precision.labels" . }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{ include "precision.labels" . }}
  template:
    metadata:
      labels: {{ include "precision.labels" . }}
      annotations:
        checksum/policy: {{ toJson .Values.policy | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      # Their variables would start with PRECISION_, as the server's own do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.graceSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: precisiond
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - --grace-seconds={{ .Values.graceSeconds }}
            - --max-golden-bytes={{ .Values.goldens.maxBytes }}
            - --max-spool-bytes={{ .Values.spool.maxBytes }}
            - --policy=/etc/precision/policy/policy.json
            {{- if .Values.insecure }}
            - --insecure
            {{- else }}
            - --tls-cert=/etc/precision/tls/tls.crt
            - --tls-key=/etc/precision/tls/tls.key
            - --token-file=/etc/precision/tokens/tokens
            {{- if .Values.mutualTls }}
            - --tls-client-ca=/etc/precision/tls/ca.crt
            {{- end }}
            {{- end }}
            {{- range .Values.metricsBranches }}
            - {{ print "--metrics-branches=" . | quote }}
            {{- end }}
            {{- range .Values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: PRECISION_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ .Values.secrets.database }}, key: url}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: goldens, mountPath: /var/lib/precision}
            - {name: spool, mountPath: /var/tmp}
            - {name: policy, mountPath: /etc/precision/policy, readOnly: true}
            {{- if not .Values.insecure }}
            - {name: tls, mountPath: /etc/precision/tls, readOnly: true}
            - {name: tokens, mountPath: /etc/precision/tokens, readOnly: true}
            {{- end }}
      volumes:
        - name: goldens
          persistentVolumeClaim: {claimName: {{ .Values.goldens.existingClaim | default $name }}}
        - name: spool
          emptyDir: {sizeLimit: {{ .Values.spool.size }}}
        - name: policy
          configMap: {name: {{ $name }}}
        {{- if not .Values.insecure }}
        - name: tls
          secret: {secretName: {{ .Values.secrets.tls }}}
        - name: tokens
          secret: {secretName: {{ .Values.secrets.tokens }}}
        {{- end }}
