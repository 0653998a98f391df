prometheus:
  # The stores that guarantees may name in spec.prometheus; the first is the default.
  # docs/prometheus.md has every key. Credentials are files, from the secrets below.
  endpoints:
    - name: default
      url: http://prometheus-operated.monitoring:9090
      # matchLabels: {cluster: eu-1}
      # bearerTokenFile: /etc/tailhold/secrets/prometheus-token/token
  # Secrets in the release's namespace. Each is mounted at /etc/tailhold/secrets/NAME.
  secrets: []

# Work in these namespaces only, with Roles in place of a ClusterRole. Empty means all.
namespaces: []
# Work on the guarantees that match this label selector only. Install one release for each shard.
shardSelector: ""

admission:
  # Work on AdmissionPolicies too. That lets the operator write ConfigMaps, NetworkPolicies and rate limiters,
  # and patch pods and Deployments, wherever it works.
  enabled: false

crds:
  # Install and upgrade the definitions with the release. Uninstalling leaves them, and so your resources.
  # Only one release of a cluster can own them.
  install: true

image:
  # Put before the repository, if set.
  registry: ""
  repository: tailhold
  # By default the chart's appVersion.
  tag: ""
  # Takes precedence over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads and the others stand by.
replicaCount: 2

logging:
  # A level, or tracing directives such as info,tailhold_operator=debug.
  level: info
  # json or text.
  format: json

rbac:
  create: true
  # Let the view, edit and admin roles use guarantees. Not done in a namespaces-only install.
  aggregate: true
  # Kinds to scale beside Deployments and StatefulSets.
  scalableKinds: []
  #  - {apiGroup: argoproj.io, resource: rollouts}

serviceAccount:
  create: true
  # By default the release's full name.
  name: ""
  annotations: {}

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podDisruptionBudget:
  enabled: true

# Needs the Prometheus Operator's definitions.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The alerts of files/alerts.yaml. Needs the Prometheus Operator's definitions.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with the dashboard, for Grafana's sidecar to find.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may scrape the metrics. Empty admits nobody.
  metricsFrom: []
  # Egress rules. Empty leaves egress open; else allow DNS, the API server and every Prometheus.
  egress: []

fullnameOverride: ""
# Added to every object but the definitions.
commonLabels: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# By default replicas prefer different nodes.
topologySpreadConstraints: []
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
