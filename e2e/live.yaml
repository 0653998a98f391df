# The shop of `make bench-live`, as a simulator scenario. The benchmark adds the trace and its stretch.
load: {peak: 40}
percentile: 95
target: 1s
signals: {workers: true}
tiers:
  - {name: web, serviceTime: 30ms, cv: 0.5, workers: 2, startup: 15s, maxReplicas: 25}
  - {name: app, serviceTime: 220ms, cv: 0.5, workers: 2, startup: 30s, maxReplicas: 25}
  - {name: db, serviceTime: 80ms, cv: 0.8, workers: 2, startup: 30s, maxReplicas: 25}
