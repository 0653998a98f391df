# Thread pools: each tier holds a worker while it waits for the next. Busy workers are exported.
load:
  points:
    - {at: 0h, rate: 40}
    - {at: 2h, rate: 200}
    - {at: 3h, rate: 200}
    - {at: 5h, rate: 40}
    - {at: 6h, rate: 40}
  noise: 0.03
target: 800ms
balancer: leastLoaded
signals: {workers: true}
tiers:
  - {name: web, serviceTime: 15ms, cv: 0.6, workers: 16, blocking: true}
  - {name: app, serviceTime: 120ms, cv: 0.7, workers: 4, blocking: true}
  - {name: db, serviceTime: 40ms, workers: 2}
