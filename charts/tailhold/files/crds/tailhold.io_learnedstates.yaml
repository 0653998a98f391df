# Generated from operator/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
  name: learnedstates.tailhold.io
spec:
  group: tailhold.io
  names:
    kind: LearnedState
    plural: learnedstates
    singular: learnedstate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          What Tailhold has learned for the DelayGuarantee of the same name. The operator
          writes it.
        properties:
          spec:
            description: What the controller of the DelayGuarantee of the same name has learned.
            properties:
              checksum:
                description: The CRC-32 of `state`, in hexadecimal.
                maxLength: 8
                type: string
              state:
                description: The controller's state as JSON, with its format version.
                maxLength: 1000000
                type: string
            required:
            - checksum
            - state
            type: object
        required:
        - spec
        title: LearnedState
        type: object
    served: true
    storage: true
