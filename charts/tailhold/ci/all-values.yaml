# Turns on every optional object, for lint and for the tests.
prometheus:
  endpoints:
    - name: default
      url: https://prometheus.monitoring:9090
      matchLabels: {cluster: test}
      bearerTokenFile: /etc/tailhold/secrets/prometheus-token/token
      maxReplyBytes: 16777216
  secrets: [prometheus-token]
shardSelector: tailhold.io/shard=a
admission: {enabled: true}
rbac:
  scalableKinds: [{apiGroup: argoproj.io, resource: rollouts}]
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}}
dashboard: {enabled: true}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 53, protocol: UDP}, {port: 443}, {port: 6443}, {port: 9090}]}]
commonLabels: {team: platform}
