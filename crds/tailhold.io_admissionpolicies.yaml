# Generated from operator/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
  name: admissionpolicies.tailhold.io
spec:
  group: tailhold.io
  names:
    categories:
    - tailhold
    kind: AdmissionPolicy
    plural: admissionpolicies
    shortNames:
    - ap
    singular: admissionpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.objective.responseTime
      name: Objective
      type: string
    - jsonPath: .status.observed
      name: Observed
      type: string
    - jsonPath: .status.load
      name: Load
      type: number
    - jsonPath: .status.applied.rateLimit
      name: Limit
      type: number
    - jsonPath: .status.applied.maxRequestWorkers
      name: Workers
      type: integer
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
    - jsonPath: .status.slowdown
      name: Slowdown
      priority: 1
      type: number
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Sets Apache's worker limit and a rate limit, so that admitted requests stay
          fast under overload.
        properties:
          spec:
            description: >-
              An objective for an Apache Deployment, and the settings that may be changed to
              hold it.
            properties:
              apache:
                description: The settings of httpd that the policy manages.
                properties:
                  configMap:
                    description: The ConfigMap that the pods' agent reads. The policy creates and owns it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  container:
                    description: The container that runs httpd. By default the first.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                  listenBacklog:
                    description: The bounds of `ListenBacklog`. Naming them allows rolling restarts of the pods.
                    nullable: true
                    properties:
                      max:
                        description: The highest.
                        format: int32
                        maximum: 20000.0
                        minimum: 1.0
                        type: integer
                      min:
                        description: The lowest.
                        format: int32
                        maximum: 20000.0
                        minimum: 1.0
                        type: integer
                    required:
                    - max
                    - min
                    type: object
                    x-kubernetes-validations:
                    - message: max must be at least min
                      rule: self.min <= self.max
                  maxRequestWorkers:
                    description: The bounds of `MaxRequestWorkers`, which is changed by graceful restarts.
                    properties:
                      max:
                        description: The highest.
                        format: int32
                        maximum: 20000.0
                        minimum: 1.0
                        type: integer
                      min:
                        description: The lowest.
                        format: int32
                        maximum: 20000.0
                        minimum: 1.0
                        type: integer
                    required:
                    - max
                    - min
                    type: object
                    x-kubernetes-validations:
                    - message: max must be at least min
                      rule: self.min <= self.max
                required:
                - configMap
                - maxRequestWorkers
                type: object
              interval:
                default: 15s
                description: The time between control steps, from 1s to 10m.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(us|ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 10m
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('10m')
              mode:
                default: Enforce
                description: "`Enforce` applies the settings. `Recommend` only publishes them, and gives the limiter its own numbers back."
                enum:
                - Enforce
                - Recommend
                type: string
              model:
                description: The model of one pod, as `tailhold train` wrote it.
                properties:
                  configMapRef:
                    description: A ConfigMap in this namespace.
                    properties:
                      key:
                        description: The entry. It may be left out if there is only one.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      name:
                        description: The ConfigMap's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - configMapRef
                type: object
              networkPolicy:
                description: >-
                  Makes a NetworkPolicy, named as this policy, that leaves the limiter as the
                  only way in.
                nullable: true
                properties:
                  allowFrom:
                    description: The proxies that hold the limit. They may reach every port.
                    items:
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                            If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                        podSelector:
                          description: |-
                            podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                            If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  metricsFrom:
                    description: Scrapers. They may reach every declared TCP port with `metrics` in its name.
                    items:
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                            If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                        podSelector:
                          description: |-
                            podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                            If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                      type: object
                    maxItems: 32
                    type: array
                required:
                - allowFrom
                type: object
              objective:
                description: What admitted requests are to get.
                properties:
                  maxBlocking:
                    description: >-
                      The objective is reported as missed when more than this share of offered
                      requests is refused or fails.
                    maxLength: 16
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?%$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 100%
                      rule: double(self.replace('%', '')) <= 100.0
                  minThroughput:
                    description: >-
                      The objective is reported as missed when this many requests a second are
                      offered, and fewer are served.
                    format: double
                    maximum: 10000000.0
                    minimum: 0.0
                    nullable: true
                    type: number
                  percentile:
                    description: "The percentile that it applies to: 50, 95 or 99. Without one, the mean."
                    format: int32
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - message: must be 50, 95 or 99
                      rule: self in [50, 95, 99]
                  responseTime:
                    description: >-
                      The response time, from 1ms to 1h. It comes first where not every part can be
                      met.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(us|ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1ms to 1h
                      rule: duration(self) >= duration('1ms') && duration(self) <= duration('1h')
                required:
                - responseTime
                type: object
              prometheus:
                description: The name of one of the operator's Prometheus endpoints. By default the first.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              rateLimit:
                description: The limit on the rate of requests. Without it, nothing is refused.
                nullable: true
                properties:
                  envoyGateway:
                    description: Limit with Envoy Gateway.
                    nullable: true
                    properties:
                      backendTrafficPolicy:
                        description: >-
                          Your BackendTrafficPolicy in this namespace, annotated
                          `tailhold.io/admission-policy` with this policy's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - backendTrafficPolicy
                    type: object
                  min:
                    default: 1.0
                    description: Requests a second, for all pods together, that the limit never goes below.
                    format: double
                    maximum: 10000000.0
                    minimum: 1.0
                    type: number
                  podFirewall:
                    description: >-
                      Limit new connections with nftables in each pod. Requests on a kept-alive
                      connection are not limited.
                    nullable: true
                    type: object
                  proxies:
                    description: >-
                      The proxies that each hold a share of the limit. By default, the pods that
                      `traffic` has series from.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  traefik:
                    description: Limit with Traefik.
                    nullable: true
                    properties:
                      middleware:
                        description: >-
                          Your Middleware in this namespace, annotated `tailhold.io/admission-policy`
                          with this policy's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - middleware
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set one of traefik, envoyGateway and podFirewall
                  rule: "[has(self.traefik), has(self.envoyGateway), has(self.podFirewall)].exists_one(named, named)"
              suspend:
                default: false
                description: Stops all writes, and leaves the settings as they are.
                type: boolean
              targetRef:
                description: The Apache Deployment, in this namespace.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              traffic:
                description: The histogram of the route's requests, measured in front of the limiter.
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
            required:
            - apache
            - model
            - objective
            - targetRef
            - traffic
            type: object
          status:
            default:
              observedGeneration: -1
            description: >-
              The latest step. Figures are refreshed once a minute, and at once when settings
              or conditions change.
            nullable: true
            properties:
              applied:
                description: >-
                  What every Ready pod confirms that it runs, and the limit that the limiter was
                  given.
                properties:
                  listenBacklog:
                    description: "`ListenBacklog` of each pod."
                    format: int64
                    nullable: true
                    type: integer
                  maxRequestWorkers:
                    description: "`MaxRequestWorkers` of each pod."
                    format: int64
                    nullable: true
                    type: integer
                  rateLimit:
                    description: Requests a second, for all pods together.
                    format: double
                    nullable: true
                    type: number
                type: object
              blocking:
                description: The share of them that was refused or failed.
                format: double
                nullable: true
                type: number
              conditions:
                description: Ready, ObjectiveMet, MetricsAvailable, Clamped, Bypassed and Stalled.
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
              confirmedPods:
                description: Those among them that confirm the desired worker limit.
                format: int64
                type: integer
              desired:
                description: What was decided on, whether applied or only advised.
                properties:
                  listenBacklog:
                    description: "`ListenBacklog` of each pod."
                    format: int64
                    nullable: true
                    type: integer
                  maxRequestWorkers:
                    description: "`MaxRequestWorkers` of each pod."
                    format: int64
                    nullable: true
                    type: integer
                  rateLimit:
                    description: Requests a second, for all pods together.
                    format: double
                    nullable: true
                    type: number
                type: object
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
                description: The objective's mean or percentile among admitted requests, as text.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes; -1 before the first step.
                format: int64
                type: integer
              observedSeconds:
                description: The same in seconds.
                format: double
                nullable: true
                type: number
              podRateLimit:
                description: Requests a second that one pod can take within the objective.
                format: double
                nullable: true
                type: number
              proxies:
                description: The proxies that `traffic` has series from.
                format: int64
                nullable: true
                type: integer
              readyPods:
                description: The pods that are Ready.
                format: int64
                type: integer
              reason:
                description: What best explains the step, in one word.
                nullable: true
                type: string
              slowdown:
                description: >-
                  How many times as long the pods take as the model says, learned from measured
                  latency.
                format: double
                nullable: true
                type: number
            type: object
        required:
        - spec
        title: AdmissionPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
