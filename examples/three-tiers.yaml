# web calls app, and app calls the read replicas. Only the tier that is short of capacity grows.
apiVersion: tailhold.io/v1alpha1
kind: DelayGuarantee
metadata: {name: shop}
spec:
  percentile: 95
  target: 500ms
  latency:
    preset: openTelemetry
    labels: {namespace: shop, service: web}
    matchers:
      - {label: http_route, operator: "!~", value: "/stream/.*"}
  tiers:
    - scaleTargetRef: {name: web}
      minReplicas: 2
      maxReplicas: 20
    - scaleTargetRef: {name: app}
      minReplicas: 2
      maxReplicas: 60
      fallbackReplicas: 12
      warmup: 60s
      latency:
        preset: openTelemetry
        labels: {namespace: shop, service: app}
      utilization:
        busy: {metric: tomcat_threads_busy_threads}
        capacity: {metric: tomcat_threads_config_max_threads}
    - scaleTargetRef: {kind: StatefulSet, name: read-replicas}
      minReplicas: 2
      maxReplicas: 8
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies: [{type: Pods, value: 1, periodSeconds: 600}]
