# Generated from operator/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
  name: delayguarantees.tailhold.io
spec:
  group: tailhold.io
  names:
    categories:
    - tailhold
    kind: DelayGuarantee
    plural: delayguarantees
    shortNames:
    - dg
    singular: delayguarantee
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.percentile
      name: Percentile
      type: number
    - jsonPath: .spec.target
      name: Target
      type: string
    - jsonPath: .status.observed
      name: Observed
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.strategy
      name: Strategy
      priority: 1
      type: string
    - jsonPath: .status.budgetLeft
      name: Budget left
      priority: 1
      type: number
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Scales the tiers of a service to the fewest replicas that hold a latency target.
        properties:
          spec:
            description: A latency target, and the workloads that are scaled to hold it.
            properties:
              dependencies:
                description: >-
                  Callees that are observed and never scaled. Their delay is not charged to the
                  caller.
                items:
                  description: A callee that is observed and never scaled.
                  properties:
                    latency:
                      description: The histogram of the calls to it.
                      properties:
                        histogram:
                          description: The name of a classic or native histogram, without `_bucket`.
                          maxLength: 253
                          nullable: true
                          pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                          type: string
                        labels:
                          additionalProperties:
                            maxLength: 1024
                            type: string
                          description: >-
                            Labels that the series must have. With none, a preset selects the tier's own
                            workload.
                          maxProperties: 32
                          type: object
                        matchers:
                          description: Not-equal and regular-expression selectors, beside `labels`.
                          items:
                            description: A selector on one label.
                            properties:
                              label:
                                description: The label.
                                maxLength: 128
                                pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                                type: string
                              operator:
                                description: PromQL's operator. Quote it in YAML.
                                enum:
                                - "="
                                - "!="
                                - =~
                                - "!~"
                                type: string
                              value:
                                description: The value, or a regular expression that must match the whole of it.
                                maxLength: 1024
                                type: string
                            required:
                            - label
                            - operator
                            - value
                            type: object
                          maxItems: 32
                          type: array
                        outcomes:
                          description: >-
                            How to tell refused and failed requests. They stay out of the percentile and
                            count as misses.
                          nullable: true
                          properties:
                            counter:
                              description: A counter that has this label, where the histogram does not.
                              maxLength: 253
                              nullable: true
                              pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                              type: string
                            failed:
                              description: >-
                                Regular expressions for the values that mean an error, such as `5..`. Rising
                                failures forbid scale-in.
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 32
                              type: array
                            label:
                              description: The label that holds a request's outcome, such as `code`.
                              maxLength: 128
                              pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                              type: string
                            refused:
                              description: >-
                                Regular expressions for the values that mean no capacity, such as `429`.
                                Refusals count as demand.
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 32
                              type: array
                          required:
                          - label
                          type: object
                        preset:
                          description: A well-known source of latency histograms.
                          enum:
                          - openTelemetry
                          - istio
                          - linkerd
                          - traefik
                          - envoy
                          - ingressNginx
                          - micrometer
                          - grpc
                          nullable: true
                          type: string
                        unit:
                          description: The unit of a histogram's bounds and sum.
                          enum:
                          - seconds
                          - milliseconds
                          nullable: true
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set histogram or preset
                        rule: has(self.histogram) || has(self.preset)
                    name:
                      description: The name used in `calls`.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - latency
                  - name
                  type: object
                maxItems: 32
                type: array
              interval:
                default: 15s
                description: The time between control steps, from 1s to 10m.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(us|ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 10m
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('10m')
              latency:
                description: The end-to-end histogram, where requests enter.
                properties:
                  histogram:
                    description: The name of a classic or native histogram, without `_bucket`.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                    type: string
                  labels:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: >-
                      Labels that the series must have. With none, a preset selects the tier's own
                      workload.
                    maxProperties: 32
                    type: object
                  matchers:
                    description: Not-equal and regular-expression selectors, beside `labels`.
                    items:
                      description: A selector on one label.
                      properties:
                        label:
                          description: The label.
                          maxLength: 128
                          pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                          type: string
                        operator:
                          description: PromQL's operator. Quote it in YAML.
                          enum:
                          - "="
                          - "!="
                          - =~
                          - "!~"
                          type: string
                        value:
                          description: The value, or a regular expression that must match the whole of it.
                          maxLength: 1024
                          type: string
                      required:
                      - label
                      - operator
                      - value
                      type: object
                    maxItems: 32
                    type: array
                  outcomes:
                    description: >-
                      How to tell refused and failed requests. They stay out of the percentile and
                      count as misses.
                    nullable: true
                    properties:
                      counter:
                        description: A counter that has this label, where the histogram does not.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                        type: string
                      failed:
                        description: >-
                          Regular expressions for the values that mean an error, such as `5..`. Rising
                          failures forbid scale-in.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                      label:
                        description: The label that holds a request's outcome, such as `code`.
                        maxLength: 128
                        pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                        type: string
                      refused:
                        description: >-
                          Regular expressions for the values that mean no capacity, such as `429`.
                          Refusals count as demand.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                    required:
                    - label
                    type: object
                  preset:
                    description: A well-known source of latency histograms.
                    enum:
                    - openTelemetry
                    - istio
                    - linkerd
                    - traefik
                    - envoy
                    - ingressNginx
                    - micrometer
                    - grpc
                    nullable: true
                    type: string
                  unit:
                    description: The unit of a histogram's bounds and sum.
                    enum:
                    - seconds
                    - milliseconds
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set histogram or preset
                  rule: has(self.histogram) || has(self.preset)
              mode:
                default: Enforce
                description: "`Enforce` sets replicas. `Recommend` only publishes them, and can run beside an HPA."
                enum:
                - Enforce
                - Recommend
                type: string
              percentile:
                default: 95.0
                description: The percentile of end-to-end latency that is guaranteed.
                format: double
                maximum: 99.99
                minimum: 50.0
                type: number
              prometheus:
                description: The name of one of the operator's Prometheus endpoints. By default the first.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              schedules:
                description: Other replica bounds at given times.
                items:
                  description: Other replica bounds for part of a day.
                  properties:
                    dates:
                      description: Single dates on which it starts, as `"2027-11-26"`, beside any `days`.
                      items:
                        maxLength: 10
                        pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}$
                        type: string
                      maxItems: 366
                      type: array
                    days:
                      description: >-
                        The days of the week on which it starts. With neither `days` nor `dates`, every
                        day.
                      items:
                        description: A day of the week.
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      type: array
                    end:
                      description: >-
                        The time of day at which they stop. If it is not after `start`, it is on the
                        next day.
                      maxLength: 8
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$
                      type: string
                    release:
                      default: 300s
                      description: How long after `end` raised bounds take to sink back, at most 12h.
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(us|ms|s|m|h))+$
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 0s to 12h
                        rule: duration(self) >= duration('0s') && duration(self) <= duration('12h')
                    start:
                      description: >-
                        The time of day at which the bounds begin to apply, as `"08:00"`. Allow for the
                        pods' start-up.
                      maxLength: 8
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$
                      type: string
                    tiers:
                      description: The bounds. Where schedules overlap, the highest apply.
                      items:
                        description: One tier's bounds during a schedule.
                        properties:
                          maxReplicas:
                            description: Replaces the tier's `maxReplicas`, and lowers its minimum if need be.
                            format: int32
                            maximum: 100000.0
                            minimum: 1.0
                            nullable: true
                            type: integer
                          minReplicas:
                            description: Replaces the tier's `minReplicas`.
                            format: int32
                            maximum: 100000.0
                            minimum: 1.0
                            nullable: true
                            type: integer
                          name:
                            description: The tier.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: set minReplicas, maxReplicas or both
                          rule: has(self.minReplicas) || has(self.maxReplicas)
                        - message: maxReplicas must be at least minReplicas
                          rule: "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas"
                      maxItems: 32
                      minItems: 1
                      type: array
                    timeZone:
                      description: An IANA time zone, such as `Europe/Berlin`.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - end
                  - start
                  - tiers
                  - timeZone
                  type: object
                maxItems: 32
                type: array
              strategy:
                default: Adaptive
                description: "`Adaptive` plans from a load forecast and learned delay curves. `NeuralFuzzy` acts on latency alone."
                enum:
                - Adaptive
                - NeuralFuzzy
                type: string
              suspend:
                default: false
                description: Stops all writes to the tiers.
                type: boolean
              target:
                description: The latency that the percentile must stay within, from 1ms to 1h.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(us|ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1ms to 1h
                  rule: duration(self) >= duration('1ms') && duration(self) <= duration('1h')
              tiers:
                description: The workloads to scale, callers before the tiers that they call.
                items:
                  description: One scaled workload.
                  properties:
                    behavior:
                      description: >-
                        Limits on the speed of change, with the meaning that the HPA gives them. None
                        by default.
                      nullable: true
                      properties:
                        scaleDown:
                          description: Limits on removing replicas.
                          nullable: true
                          properties:
                            policies:
                              description: How much may change in a period.
                              items:
                                description: The most that may change within a period.
                                properties:
                                  periodSeconds:
                                    description: The period that changes are summed over.
                                    format: int32
                                    maximum: 1800.0
                                    minimum: 1.0
                                    type: integer
                                  type:
                                    description: What `value` counts.
                                    enum:
                                    - Pods
                                    - Percent
                                    type: string
                                  value:
                                    description: The size of the change.
                                    format: int32
                                    maximum: 100000.0
                                    minimum: 1.0
                                    type: integer
                                required:
                                - periodSeconds
                                - type
                                - value
                                type: object
                              maxItems: 16
                              type: array
                            selectPolicy:
                              default: Max
                              description: >-
                                Whether the policy that allows most or least applies, or no change is made in
                                this direction.
                              enum:
                              - Max
                              - Min
                              - Disabled
                              type: string
                            stabilizationWindowSeconds:
                              default: 0
                              description: A change must have been wanted throughout this many seconds.
                              format: int32
                              maximum: 3600.0
                              minimum: 0.0
                              type: integer
                          type: object
                        scaleUp:
                          description: Limits on adding replicas.
                          nullable: true
                          properties:
                            policies:
                              description: How much may change in a period.
                              items:
                                description: The most that may change within a period.
                                properties:
                                  periodSeconds:
                                    description: The period that changes are summed over.
                                    format: int32
                                    maximum: 1800.0
                                    minimum: 1.0
                                    type: integer
                                  type:
                                    description: What `value` counts.
                                    enum:
                                    - Pods
                                    - Percent
                                    type: string
                                  value:
                                    description: The size of the change.
                                    format: int32
                                    maximum: 100000.0
                                    minimum: 1.0
                                    type: integer
                                required:
                                - periodSeconds
                                - type
                                - value
                                type: object
                              maxItems: 16
                              type: array
                            selectPolicy:
                              default: Max
                              description: >-
                                Whether the policy that allows most or least applies, or no change is made in
                                this direction.
                              enum:
                              - Max
                              - Min
                              - Disabled
                              type: string
                            stabilizationWindowSeconds:
                              default: 0
                              description: A change must have been wanted throughout this many seconds.
                              format: int32
                              maximum: 3600.0
                              minimum: 0.0
                              type: integer
                          type: object
                      type: object
                    callMode:
                      default: Sequential
                      description: Whether the callees' times add up, or only the slowest counts.
                      enum:
                      - Sequential
                      - Parallel
                      type: string
                    calls:
                      description: >-
                        The later tiers and the dependencies that this tier calls. With no `calls`
                        anywhere, each tier calls the next, and the last calls the dependencies.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 32
                      nullable: true
                      type: array
                    cost:
                      description: >-
                        The relative price of a replica. By default its requests, with one core or 8
                        GiB costing 1.
                      format: double
                      maximum: 1000000.0
                      minimum: 0.001
                      nullable: true
                      type: number
                    fallbackReplicas:
                      description: A floor that applies while metrics are missing. It never lowers replicas.
                      format: int32
                      maximum: 100000.0
                      minimum: 1.0
                      nullable: true
                      type: integer
                    latency:
                      description: >-
                        The tier's own histogram, which includes its callees' time. The first tier's
                        defaults to the end-to-end one.
                      nullable: true
                      properties:
                        histogram:
                          description: The name of a classic or native histogram, without `_bucket`.
                          maxLength: 253
                          nullable: true
                          pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                          type: string
                        labels:
                          additionalProperties:
                            maxLength: 1024
                            type: string
                          description: >-
                            Labels that the series must have. With none, a preset selects the tier's own
                            workload.
                          maxProperties: 32
                          type: object
                        matchers:
                          description: Not-equal and regular-expression selectors, beside `labels`.
                          items:
                            description: A selector on one label.
                            properties:
                              label:
                                description: The label.
                                maxLength: 128
                                pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                                type: string
                              operator:
                                description: PromQL's operator. Quote it in YAML.
                                enum:
                                - "="
                                - "!="
                                - =~
                                - "!~"
                                type: string
                              value:
                                description: The value, or a regular expression that must match the whole of it.
                                maxLength: 1024
                                type: string
                            required:
                            - label
                            - operator
                            - value
                            type: object
                          maxItems: 32
                          type: array
                        outcomes:
                          description: >-
                            How to tell refused and failed requests. They stay out of the percentile and
                            count as misses.
                          nullable: true
                          properties:
                            counter:
                              description: A counter that has this label, where the histogram does not.
                              maxLength: 253
                              nullable: true
                              pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                              type: string
                            failed:
                              description: >-
                                Regular expressions for the values that mean an error, such as `5..`. Rising
                                failures forbid scale-in.
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 32
                              type: array
                            label:
                              description: The label that holds a request's outcome, such as `code`.
                              maxLength: 128
                              pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                              type: string
                            refused:
                              description: >-
                                Regular expressions for the values that mean no capacity, such as `429`.
                                Refusals count as demand.
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 32
                              type: array
                          required:
                          - label
                          type: object
                        preset:
                          description: A well-known source of latency histograms.
                          enum:
                          - openTelemetry
                          - istio
                          - linkerd
                          - traefik
                          - envoy
                          - ingressNginx
                          - micrometer
                          - grpc
                          nullable: true
                          type: string
                        unit:
                          description: The unit of a histogram's bounds and sum.
                          enum:
                          - seconds
                          - milliseconds
                          nullable: true
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set histogram or preset
                        rule: has(self.histogram) || has(self.preset)
                    maxReplicas:
                      description: The most replicas.
                      format: int32
                      maximum: 100000.0
                      minimum: 1.0
                      type: integer
                    minReplicas:
                      description: The fewest replicas.
                      format: int32
                      maximum: 100000.0
                      minimum: 1.0
                      type: integer
                    name:
                      description: >-
                        The name used in `calls`, schedules and the status. By default the workload's.
                        What is learned follows it.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    scaleTargetRef:
                      description: The workload, in this namespace. Any kind with a scale subresource will do.
                      properties:
                        apiVersion:
                          default: apps/v1
                          description: The workload's API group and version.
                          maxLength: 253
                          pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$
                          type: string
                        kind:
                          default: Deployment
                          description: The workload's kind.
                          maxLength: 63
                          pattern: ^[A-Z][A-Za-z0-9]*$
                          type: string
                        name:
                          description: The workload's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    utilization:
                      description: >-
                        How busy the pods are. By default CPU from cAdvisor, over the limit or else the
                        request.
                      nullable: true
                      properties:
                        busy:
                          description: >-
                            A worker pool's gauge of busy workers or, if the name ends in `_total`, its
                            counter of busy seconds.
                          nullable: true
                          properties:
                            labels:
                              additionalProperties:
                                maxLength: 1024
                                type: string
                              description: Labels that the series must have. With none, the tier's own pods are selected.
                              maxProperties: 32
                              type: object
                            matchers:
                              description: Not-equal and regular-expression selectors, beside `labels`.
                              items:
                                description: A selector on one label.
                                properties:
                                  label:
                                    description: The label.
                                    maxLength: 128
                                    pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                                    type: string
                                  operator:
                                    description: PromQL's operator. Quote it in YAML.
                                    enum:
                                    - "="
                                    - "!="
                                    - =~
                                    - "!~"
                                    type: string
                                  value:
                                    description: The value, or a regular expression that must match the whole of it.
                                    maxLength: 1024
                                    type: string
                                required:
                                - label
                                - operator
                                - value
                                type: object
                              maxItems: 32
                              type: array
                            metric:
                              description: The metric's name.
                              maxLength: 253
                              pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                              type: string
                          required:
                          - metric
                          type: object
                        capacity:
                          description: The pool's gauge of all its workers.
                          nullable: true
                          properties:
                            labels:
                              additionalProperties:
                                maxLength: 1024
                                type: string
                              description: Labels that the series must have. With none, the tier's own pods are selected.
                              maxProperties: 32
                              type: object
                            matchers:
                              description: Not-equal and regular-expression selectors, beside `labels`.
                              items:
                                description: A selector on one label.
                                properties:
                                  label:
                                    description: The label.
                                    maxLength: 128
                                    pattern: ^_?[a-zA-Z][a-zA-Z0-9_.]*$
                                    type: string
                                  operator:
                                    description: PromQL's operator. Quote it in YAML.
                                    enum:
                                    - "="
                                    - "!="
                                    - =~
                                    - "!~"
                                    type: string
                                  value:
                                    description: The value, or a regular expression that must match the whole of it.
                                    maxLength: 1024
                                    type: string
                                required:
                                - label
                                - operator
                                - value
                                type: object
                              maxItems: 32
                              type: array
                            metric:
                              description: The metric's name.
                              maxLength: 253
                              pattern: ^[a-zA-Z_:][a-zA-Z0-9_:.]*$
                              type: string
                          required:
                          - metric
                          type: object
                        container:
                          description: The container whose CPU counts. By default the busiest.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: busy and capacity go together
                        rule: has(self.busy) == has(self.capacity)
                      - message: set container, or busy and capacity, not both
                        rule: "!(has(self.container) && has(self.busy))"
                    warmup:
                      description: How long after pods become Ready their figures are not learned from, at most 1h.
                      maxLength: 32
                      nullable: true
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(us|ms|s|m|h))+$
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 0s to 1h
                        rule: duration(self) >= duration('0s') && duration(self) <= duration('1h')
                  required:
                  - maxReplicas
                  - minReplicas
                  - scaleTargetRef
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .maxReplicas
                    message: maxReplicas must be at least minReplicas
                    rule: self.minReplicas <= self.maxReplicas
                  - fieldPath: .fallbackReplicas
                    message: fallbackReplicas must be at most maxReplicas
                    rule: "!has(self.fallbackReplicas) || self.fallbackReplicas <= self.maxReplicas"
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each tier needs a name of its own
                  rule: "self.all(a, self.exists_one(b, has(a.name) ? (has(b.name) ? b.name == a.name : b.scaleTargetRef.name == a.name) : (has(b.name) ? b.name == a.scaleTargetRef.name : b.scaleTargetRef.name == a.scaleTargetRef.name)))"
                - message: two tiers have the same scaleTargetRef
                  rule: >-
                    self.all(a, self.exists_one(b, a.scaleTargetRef.name == b.scaleTargetRef.name
                    && a.scaleTargetRef.kind == b.scaleTargetRef.kind))
                - message: calls may name only later tiers, so that they form no cycle
                  rule: "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31].all(i, i >= size(self) || !has(self[i].calls) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31].all(j, j > i || !((has(self[j].name) ? self[j].name : self[j].scaleTargetRef.name) in self[i].calls)))"
              violationBudget:
                default: 1%
                description: >-
                  The share of one-minute windows that may miss the target, above 0% and at most
                  50%. More saves replicas.
                maxLength: 16
                pattern: ^[0-9]+(\.[0-9]+)?%$
                type: string
                x-kubernetes-validations:
                - message: must be above 0% and at most 50%
                  rule: double(self.replace('%', '')) > 0.0 && double(self.replace('%', '')) <= 50.0
            required:
            - latency
            - target
            - tiers
            type: object
            x-kubernetes-validations:
            - fieldPath: .tiers
              message: calls must name tiers or dependencies
              rule: "self.tiers.all(t, !has(t.calls) || t.calls.all(c, self.tiers.exists(u, (has(u.name) ? u.name == c : u.scaleTargetRef.name == c)) || (has(self.dependencies) && self.dependencies.exists(d, d.name == c))))"
            - fieldPath: .dependencies
              message: each dependency needs a name that no tier or other dependency has
              rule: "!has(self.dependencies) || self.dependencies.all(d, self.dependencies.exists_one(e, e.name == d.name) && !self.tiers.exists(t, (has(t.name) ? t.name == d.name : t.scaleTargetRef.name == d.name)))"
            - fieldPath: .schedules
              message: >-
                schedules must name tiers, and a minReplicas above the tier's maximum needs a
                maxReplicas beside it
              rule: "!has(self.schedules) || self.schedules.all(s, s.tiers.all(b, self.tiers.exists(t, (has(t.name) ? t.name == b.name : t.scaleTargetRef.name == b.name) && (has(b.maxReplicas) || !has(b.minReplicas) || b.minReplicas <= t.maxReplicas))))"
          status:
            default:
              observedGeneration: -1
            description: >-
              The latest step. Figures are refreshed once a minute, and at once when replicas
              or conditions change.
            nullable: true
            properties:
              budgetLeft:
                description: >-
                  The share of the violation budget that is left, over about a day. Negative once
                  overspent.
                format: double
                nullable: true
                type: number
              conditions:
                description: Ready, TargetMet, MetricsAvailable, ScalingLimited, Conflict and Stalled.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: The latest changes of replicas, or of advice, newest first.
                items:
                  description: A change of one tier's replicas, or of the advice for it.
                  properties:
                    applied:
                      description: False for advice.
                      type: boolean
                    from:
                      description: The replicas before.
                      format: int64
                      type: integer
                    guard:
                      description: The guard that overrode the strategy.
                      nullable: true
                      type: string
                    load:
                      description: Offered requests a second at the time.
                      format: double
                      nullable: true
                      type: number
                    observedSeconds:
                      description: The percentile at the time, in seconds.
                      format: double
                      nullable: true
                      type: number
                    plannedLoad:
                      description: Requests a second that the plan provided for.
                      format: double
                      nullable: true
                      type: number
                    reason:
                      description: Why the strategy wanted that.
                      type: string
                    tier:
                      description: The tier.
                      type: string
                    time:
                      description: When it was decided.
                      format: date-time
                      type: string
                    to:
                      description: The replicas decided on.
                      format: int64
                      type: integer
                    wanted:
                      description: What the strategy wanted, before the guards.
                      format: int64
                      type: integer
                  required:
                  - applied
                  - from
                  - reason
                  - tier
                  - time
                  - to
                  - wanted
                  type: object
                type: array
              lastStepTime:
                description: When the step was made.
                format: date-time
                nullable: true
                type: string
              load:
                description: Offered requests a second.
                format: double
                nullable: true
                type: number
              observed:
                description: The observed percentile, as text.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes; -1 before the first step.
                format: int64
                type: integer
              observedSeconds:
                description: The observed percentile, in seconds.
                format: double
                nullable: true
                type: number
              plannedLoad:
                description: Requests a second that the plan provides for.
                format: double
                nullable: true
                type: number
              reason:
                description: What best explains the step, in one word.
                nullable: true
                type: string
              replicas:
                description: Each tier's replicas, as text. An arrow points to advice that was not applied.
                nullable: true
                type: string
              tiers:
                description: One entry for each tier.
                items:
                  description: One tier at the latest step.
                  properties:
                    capacity:
                      description: Learned requests a second at which one replica is full.
                      format: double
                      nullable: true
                      type: number
                    delayShare:
                      description: The tier's own share of the mean end-to-end delay.
                      format: double
                      nullable: true
                      type: number
                    desiredReplicas:
                      description: The replicas that were decided on, whether applied or only advised.
                      format: int64
                      type: integer
                    guard:
                      description: The guard that overrode the strategy.
                      nullable: true
                      type: string
                    maxReplicas:
                      description: The upper bound in force, schedules included.
                      format: int64
                      type: integer
                    minReplicas:
                      description: The lower bound in force, schedules included.
                      format: int64
                      type: integer
                    name:
                      description: The tier.
                      type: string
                    readyReplicas:
                      description: Its pods that are Ready.
                      format: int64
                      type: integer
                    reason:
                      description: Why the strategy wants what it does.
                      type: string
                    replicas:
                      description: The replicas that the workload asks for.
                      format: int64
                      type: integer
                  required:
                  - desiredReplicas
                  - maxReplicas
                  - minReplicas
                  - name
                  - readyReplicas
                  - reason
                  - replicas
                  type: object
                type: array
            type: object
        required:
        - spec
        title: DelayGuarantee
        type: object
    served: true
    storage: true
    subresources:
      status: {}
