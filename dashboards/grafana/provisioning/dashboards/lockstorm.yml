apiVersion: 1

providers:
  - name: lockstorm
    folder: lockstorm
    type: file
    options:
      path: /etc/lockstorm/grafana
