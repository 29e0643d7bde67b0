image:
  # Build deploy/Dockerfile and push it where the cluster can pull it.
  repository: precision
  # Empty is the chart's appVersion.
  tag: ""

# Names of Secrets that you create.
secrets:
  # The key `url`, holding postgresql://...
  database: precision-database
  # `tls.crt` and `tls.key`. Also `ca.crt`, for mutualTls and the ServiceMonitor.
  tls: precision-tls
  # `tokens`, a token file. Also `metrics`, one of its read tokens, for the ServiceMonitor.
  tokens: precision-tokens
mutualTls: false
# Serve with neither TLS nor tokens.
insecure: false

# Patterns of the branches that pass rates and open findings count, such as [main, release/*]. None counts all.
metricsBranches: []
# More flags, such as --retention-days=365.
args: []
# The entries of a central policy. Changing them restarts the pods.
policy: []
graceSeconds: 120

# The goldens that the replicas share, on a ReadWriteMany volume with working file locks.
goldens:
  existingClaim: ""
  storageClass: ""
  size: 80Gi
  maxBytes: 64GiB
spool:
  size: 20Gi
  maxBytes: 16GiB

resources:
  requests: {cpu: "2", memory: 1Gi}
  limits: {cpu: "4", memory: 2Gi}

# Used without autoscaling.
replicas: 2
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 8
  cpuPercent: 70

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
