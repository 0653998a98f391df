# About two slow requests a second, so a minute says little about the percentile.
load:
  points:
    - {at: 0h, rate: 1}
    - {at: 8h, rate: 3}
    - {at: 16h, rate: 2}
    - {at: 24h, rate: 1}
  noise: 0.03
target: 8s
timeout: 60s
balancer: leastLoaded
tiers:
  - {name: web, serviceTime: 100ms}
  - {name: render, serviceTime: 2s, cv: 0.5}
