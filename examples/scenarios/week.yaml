# Seven days with a daily cycle.
load:
  points:
    - {at: 0h, rate: 4}
    - {at: 5h, rate: 2}
    - {at: 9h, rate: 22}
    - {at: 13h, rate: 30}
    - {at: 20h, rate: 18}
    - {at: 24h, rate: 4}
  repeat: true
  duration: 7d
  noise: 0.05
target: 2500ms
balancer: leastLoaded
tiers:
  - {name: web, serviceTime: 60ms, cv: 0.6}
  - {name: app, serviceTime: 500ms, cv: 0.6, startup: 90s}
