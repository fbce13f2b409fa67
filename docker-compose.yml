# RUPPERT_TOKEN=... docker compose up --build --scale worker=4
name: ruppert

x-node: &node
  build: .
  init: true
  restart: unless-stopped

x-checks: &checks
  interval: 10s
  timeout: 5s
  start_period: 30s

services:
  service:
    <<: *node
    command: [serve, --host, 0.0.0.0, --port, "8642", --data, /data, --scheduler, "tcp://scheduler:8786"]
    environment:
      RUPPERT_TOKEN: ${RUPPERT_TOKEN:?set RUPPERT_TOKEN to a long random secret}
    ports: ["${RUPPERT_BIND:-127.0.0.1}:8642:8642"]
    networks: [outside, cluster]
    volumes: ["data:/data"]
    depends_on: [scheduler]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8642/health', timeout=4)"]

  scheduler:
    <<: *node
    command: [scheduler, --host, scheduler, --port, "8786", --no-tls]
    networks: [cluster]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import socket; socket.create_connection(('scheduler', 8786), 4)"]

  worker:
    <<: *node
    command: [worker, "tcp://scheduler:8786", --threads, "${RUPPERT_THREADS:-1}", --port, "8790"]
    networks: [cluster]
    volumes: ["data:/data"]
    depends_on: [scheduler]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import socket; socket.create_connection((socket.gethostname(), 8790), 4)"]

networks:
  outside:
  # Whoever reaches the scheduler can run code on the workers, so nothing else joins this network.
  cluster:
    internal: true

volumes:
  data:
