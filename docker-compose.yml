# `docker compose up`, then open http://localhost:3000. docs/observability.md has the rest.
#
# All services share Toxiproxy's network, and so one loopback. The harness needs that to reach its
# proxies, and it lets the same configuration files serve outside Docker.
name: lockstorm

x-beside-toxiproxy: &beside-toxiproxy
  network_mode: service:toxiproxy
  depends_on:
    toxiproxy: { condition: service_healthy, restart: true }

x-often: &often
  interval: 2s
  timeout: 2s
  retries: 30

services:
  toxiproxy:
    image: ghcr.io/shopify/toxiproxy:2.11.0
    command: [-host=127.0.0.1, -port=8474]
    ports:
      - 127.0.0.1:3000:3000 # Grafana
      - 127.0.0.1:9090:9090 # Prometheus
    healthcheck:
      <<: *often
      test: [CMD, /toxiproxy-cli, --host, "http://127.0.0.1:8474", list]

  redis:
    <<: *beside-toxiproxy
    image: redis:7.4.7-alpine
    command: [redis-server, --bind, 127.0.0.1, --port, "6379", --save, ""]
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, -p, "6379", ping]

  prometheus:
    <<: *beside-toxiproxy
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/lockstorm/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
      - --web.enable-remote-write-receiver
    volumes:
      - ./dashboards/prometheus:/etc/lockstorm/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *beside-toxiproxy
    image: grafana/grafana:12.3.1
    environment:
      # Anyone on this machine may look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/lockstorm/grafana/overview.json
      # Escapes a double quote in a chosen name, which would otherwise end the query's string.
      GF_FEATURE_TOGGLES_ENABLE: prometheusSpecialCharsInLabelValues
      GF_PATHS_PROVISIONING: /etc/lockstorm/grafana/provisioning
    volumes:
      - ./dashboards/grafana:/etc/lockstorm/grafana:ro
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  # Shows the locks of the stack's Redis on the watch dashboard.
  watch:
    network_mode: service:toxiproxy
    build: &harness
      context: .
      dockerfile: harness/Dockerfile
    command: [watch, "--redis=redis://127.0.0.1:6379", --metrics=9465]
    init: true
    volumes:
      - watches:/home/lockstorm
    depends_on:
      toxiproxy: { condition: service_healthy, restart: true }
      redis: { condition: service_healthy }
    healthcheck:
      <<: *often
      test: [CMD, sh, -c, "redis-cli -p 6379 client list | grep -q flags=O"]

  # Runs once, and exits with the verdict.
  lockstorm:
    network_mode: service:toxiproxy
    build: *harness
    command:
      - run
      - /etc/lockstorm/stack.toml
      - --redis=redis://127.0.0.1:6379
      - --toxiproxy=127.0.0.1:8474
      - --metrics=9464
      - --scrape-wait=30s
    init: true
    volumes:
      - ./dashboards/stack.toml:/etc/lockstorm/stack.toml:ro
      - runs:/home/lockstorm
    depends_on:
      toxiproxy: { condition: service_healthy }
      redis: { condition: service_healthy }
      prometheus: { condition: service_healthy }
      watch: { condition: service_healthy }

volumes:
  prometheus:
  runs:
  watches:
