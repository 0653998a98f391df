# A front end in an Istio mesh calls two tiers at once. One of them calls a service that another team scales.
apiVersion: tailhold.io/v1alpha1
kind: DelayGuarantee
metadata: {name: storefront}
spec:
  percentile: 99
  target: 1s
  violationBudget: 0.5%
  mode: Recommend
  latency: {preset: istio}
  tiers:
    - scaleTargetRef: {name: storefront}
      minReplicas: 2
      maxReplicas: 30
      calls: [search, checkout]
      callMode: Parallel
    - scaleTargetRef: {name: search}
      minReplicas: 2
      maxReplicas: 40
    - scaleTargetRef: {name: checkout}
      minReplicas: 2
      maxReplicas: 20
      calls: [payments]
  dependencies:
    - name: payments
      latency:
        preset: istio
        labels: {source_workload: checkout, destination_workload: payments, destination_workload_namespace: billing}
