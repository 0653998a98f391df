# The shop of `make bench-live`, as a simulator scenario. The benchmark adds the trace and its stretch.
load: {peak: 60}
percentile: 95
target: 750ms
signals: {workers: true}
tiers:
  - {name: web, serviceTime: 20ms, cv: 0.5, workers: 2, startup: 15s, maxReplicas: 25}
  - {name: app, serviceTime: 150ms, cv: 0.5, workers: 2, startup: 30s, maxReplicas: 25}
  - {name: db, serviceTime: 60ms, cv: 0.8, workers: 2, startup: 30s, maxReplicas: 25}
