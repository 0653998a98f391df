# Three tiers through a morning, a lunchtime rush and an evening sale.
load:
  points:
    - {at: 0h, rate: 30}
    - {at: 3h, rate: 110}
    - {at: 4h, rate: 190}
    - {at: 5h, rate: 120}
    - {at: 7h, rate: 100}
    - {at: 7h 15m, rate: 260}
    - {at: 8h, rate: 230}
    - {at: 10h, rate: 50}
    - {at: 12h, rate: 30}
  noise: 0.03
target: 800ms
balancer: leastLoaded
tiers:
  - {name: web, serviceTime: 15ms, cv: 0.6, workers: 2, startup: 15s}
  - {name: app, serviceTime: 120ms, cv: 0.7, workers: 2, startup: 45s}
  - {name: db, serviceTime: 40ms, workers: 2}
