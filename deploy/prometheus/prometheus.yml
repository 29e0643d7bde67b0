# For compose.yaml. docs/operations.md shows the scrape settings for TLS and a token.
global:
  scrape_interval: 15s
  evaluation_interval: 1m
rule_files: [rules.yml]
scrape_configs:
  - job_name: precision
    static_configs:
      - targets: ["precision:9464"]
