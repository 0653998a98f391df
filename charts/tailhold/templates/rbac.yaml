{{- define "tailhold.rules" }}
# Follow guarantees, and report on them.
- {apiGroups: [tailhold.io], resources: [delayguarantees], verbs: [list, watch]}
- {apiGroups: [tailhold.io], resources: [delayguarantees/status], verbs: [patch]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
# Keep what is learned.
- {apiGroups: [tailhold.io], resources: [learnedstates], verbs: [get, create, patch]}
# Read workloads, and change nothing but their replicas.
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale], verbs: [patch]}
{{- range .Values.rbac.scalableKinds }}
- {apiGroups: [{{ quote .apiGroup }}], resources: [{{ .resource }}], verbs: [get]}
- {apiGroups: [{{ quote .apiGroup }}], resources: [{{ .resource }}/scale], verbs: [get, patch]}
{{- end }}
# Stand back from other autoscalers.
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
# Quote the scheduler when pods find no node.
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}
{{- if .Values.rbac.create }}
{{- include "tailhold.grant" (list . "" (include "tailhold.rules" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tailhold.metadata" . | nindent 2 }}
rules:
  # Elect a leader. RBAC cannot limit a create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "tailhold.fullname" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tailhold.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "tailhold.fullname" . }}}
{{ include "tailhold.subjects" . }}
{{- end }}
