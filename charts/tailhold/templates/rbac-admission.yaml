{{- define "tailhold.admissionRules" }}
# Follow policies, and report on them.
- {apiGroups: [tailhold.io], resources: [admissionpolicies], verbs: [list, watch]}
- {apiGroups: [tailhold.io], resources: [admissionpolicies/status], verbs: [patch]}
# Read models, and write the settings that agents read.
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, update]}
# Give a pod its turn to reload, with an annotation. RBAC cannot limit a patch to that.
- {apiGroups: [""], resources: [pods], verbs: [list, patch]}
# Read the pod template, and annotate it to roll out another ListenBacklog.
- {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
# Set the numbers of limiters that have opted in, and put theirs back.
- {apiGroups: [traefik.io], resources: [middlewares], verbs: [get, list, update]}
- {apiGroups: [gateway.envoyproxy.io], resources: [backendtrafficpolicies], verbs: [get, list, update]}
# Make the limiter the only way in, and name the policies that leave another.
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, create, update, delete]}
{{- end }}
{{- if and .Values.rbac.create .Values.admission.enabled }}
{{- include "tailhold.grant" (list . "-admission" (include "tailhold.admissionRules" .)) }}
{{- end }}
