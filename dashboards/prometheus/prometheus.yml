# Scrapes `lockstorm run --metrics 9464` and `lockstorm watch --metrics 9465` on this host.
# A variant lasts seconds, hence the interval.
global:
  scrape_interval: 1s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: lockstorm
    static_configs:
      - targets: ["127.0.0.1:9464", "127.0.0.1:9465"]
