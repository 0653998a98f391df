# Up to 5,000 requests a second, on hundreds of pods.
load:
  points:
    - {at: 0m, rate: 1500}
    - {at: 25m, rate: 5000}
    - {at: 35m, rate: 5000}
    - {at: 60m, rate: 2000}
  noise: 0.01
target: 250ms
balancer: leastLoaded
tiers:
  - {name: web, serviceTime: 5ms, cv: 0.5, workers: 2}
  - {name: app, serviceTime: 50ms, cv: 0.5, workers: 2}
  - {name: db, serviceTime: 10ms, workers: 2}
