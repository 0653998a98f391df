# A higher floor in office hours, and more room on the day of a sale.
apiVersion: tailhold.io/v1alpha1
kind: DelayGuarantee
metadata: {name: office}
spec:
  target: 250ms
  latency:
    histogram: request_duration_seconds
    labels: {namespace: shop, service: web}
    outcomes: {label: code, refused: ["429", "503"], failed: ["5.."]}
  tiers:
    - scaleTargetRef: {name: web}
      minReplicas: 2
      maxReplicas: 20
  schedules:
    - timeZone: Europe/Berlin
      days: [Mon, Tue, Wed, Thu, Fri]
      start: "07:45"
      end: "18:00"
      tiers: [{name: web, minReplicas: 8}]
    - timeZone: America/New_York
      dates: ["2027-11-26"]
      start: "00:00"
      end: "00:00"
      release: 1h
      tiers: [{name: web, minReplicas: 30, maxReplicas: 100}]
