# Specs that are refused, offline and by a real API server. Each is laid over examples/minimal.yaml's spec.
# Both messages must name `field`.
- {field: spec.target, spec: {target: 600}}
- {field: spec.target, spec: {target: "600"}}
- {field: spec.target, spec: {target: -1s}}
- {field: spec.target, spec: {target: 0s}}
- {field: spec.target, spec: {target: null}}
- {field: spec.percentile, spec: {percentile: 0.95}}
- {field: spec.percentile, spec: {percentile: 100}}
- {field: spec.violationBudget, spec: {violationBudget: 0%}}
- {field: spec.violationBudget, spec: {violationBudget: 51%}}
- {field: spec.violationBudget, spec: {violationBudget: "0.01"}}
- {field: spec.interval, spec: {interval: 500ms}}
- {field: spec.mode, spec: {mode: enforce}}
- {field: spec.percentil, spec: {percentil: 99}}
- {field: spec.latency, spec: {latency: {labels: {service: web}}}}
- {field: spec.latency.histogram, spec: {latency: {histogram: "up{job='web'}"}}}
- {field: spec.latency.preset, spec: {latency: {preset: nginx}}}
- field: spec.latency.matchers[0].label
  spec: {latency: {preset: istio, matchers: [{label: __name__, operator: "=~", value: ".+"}]}}
- {field: spec.tiers, spec: {tiers: []}}
- field: spec.tiers[0].maxReplicas
  spec: {tiers: [{scaleTargetRef: {name: web}, minReplicas: 1}]}
- field: spec.tiers[0].minReplicas
  spec: {tiers: [{scaleTargetRef: {name: web}, minReplicas: 0, maxReplicas: 2}]}
- field: spec.tiers[0].maxReplicas
  spec: {tiers: [{scaleTargetRef: {name: web}, minReplicas: 3, maxReplicas: 2}]}
- field: spec.tiers[0].fallbackReplicas
  spec: {tiers: [{scaleTargetRef: {name: web}, minReplicas: 1, maxReplicas: 2, fallbackReplicas: 3}]}
- field: spec.tiers[0].scaleTargetRef.name
  spec: {tiers: [{scaleTargetRef: {name: other/web}, minReplicas: 1, maxReplicas: 2}]}
- field: spec.tiers[0].utilization
  spec: {tiers: [{scaleTargetRef: {name: web}, minReplicas: 1, maxReplicas: 2, utilization: {busy: {metric: busy}}}]}
- field: spec.tiers
  says: name of its own
  spec:
    tiers:
      - {scaleTargetRef: {name: web}, minReplicas: 1, maxReplicas: 2}
      - {name: web, scaleTargetRef: {name: app}, minReplicas: 1, maxReplicas: 2}
- field: spec.tiers
  says: same scaleTargetRef
  spec:
    tiers:
      - {name: a, scaleTargetRef: {name: web}, minReplicas: 1, maxReplicas: 2}
      - {name: b, scaleTargetRef: {name: web}, minReplicas: 1, maxReplicas: 2}
- field: spec.tiers
  says: cycle
  spec:
    tiers:
      - {scaleTargetRef: {name: web}, minReplicas: 1, maxReplicas: 2, calls: [app]}
      - {scaleTargetRef: {name: app}, minReplicas: 1, maxReplicas: 2, calls: [web]}
- field: spec.tiers
  says: must name tiers or dependencies
  spec: {tiers: [{scaleTargetRef: {name: web}, minReplicas: 1, maxReplicas: 2, calls: [nobody]}]}
- {field: spec.dependencies, spec: {dependencies: [{name: web, latency: {preset: istio}}]}}
- field: spec.schedules
  says: must name tiers
  spec: {schedules: [{timeZone: UTC, start: "08:00", end: "09:00", tiers: [{name: nobody, minReplicas: 3}]}]}
- field: spec.schedules
  says: needs a maxReplicas
  spec: {schedules: [{timeZone: UTC, start: "08:00", end: "09:00", tiers: [{name: web, minReplicas: 21}]}]}
- field: spec.schedules[0].end
  spec: {schedules: [{timeZone: UTC, start: "08:00", end: "24:00", tiers: [{name: web, minReplicas: 3}]}]}
