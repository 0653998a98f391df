# The least that works: one Deployment, and the histogram that its pods export.
apiVersion: tailhold.io/v1alpha1
kind: DelayGuarantee
metadata: {name: web}
spec:
  target: 250ms
  latency:
    histogram: http_server_request_duration_seconds
    labels: {namespace: shop, service: web}
  tiers:
    - scaleTargetRef: {name: web}
      minReplicas: 2
      maxReplicas: 20
