# Starts with ten times the replicas that it needs.
load:
  points:
    - {at: 0h, rate: 60}
    - {at: 6h, rate: 90}
  noise: 0.03
target: 800ms
balancer: leastLoaded
tiers:
  - {name: web, serviceTime: 15ms, cv: 0.6, workers: 2, startup: 15s, replicas: 10}
  - {name: app, serviceTime: 120ms, cv: 0.7, workers: 2, startup: 45s, replicas: 50}
  - {name: db, serviceTime: 40ms, workers: 2, replicas: 20}
