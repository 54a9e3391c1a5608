apiVersion: 1

datasources:
  - name: Prometheus
    uid: lockstorm-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    isDefault: true
    jsonData:
      # The scrape interval. Grafana assumes 15 s, which is longer than most variants.
      timeInterval: 1s
