apiVersion: 1
providers:
  - {name: precision, type: file, options: {path: /etc/grafana/dashboards}}
