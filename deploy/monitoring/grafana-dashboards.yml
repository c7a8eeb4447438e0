apiVersion: 1
providers:
  - { name: xpledger, options: { path: /var/lib/grafana/dashboards } }
