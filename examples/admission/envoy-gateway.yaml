# A limit for a policy with rateLimit.envoyGateway: {backendTrafficPolicy: limit}.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: limit
  annotations: {tailhold.io/admission-policy: web}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: web}]
  rateLimit:
    local:
      rules:
        # A rule with selectors is left alone.
        - clientSelectors: [{headers: [{name: x-plan, value: free}]}]
          limit: {requests: 5, unit: Second}
        # The policy sets this rule's requests, and puts them back when it is deleted.
        - limit: {requests: 1000, unit: Second}
