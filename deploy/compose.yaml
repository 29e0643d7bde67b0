# The service, Prometheus and Grafana on one machine: docker compose -f deploy/compose.yaml up
# There are no credentials, so the ports are published on loopback only.
name: precision
services:
  precision:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [--insecure]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9464:9464"]
    volumes: ["state:/var/lib/precision", "/var/tmp"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 40s
    restart: unless-stopped
  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped
  grafana:
    image: grafana/grafana:11.1.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped
volumes:
  state:
  prometheus:
  grafana:
