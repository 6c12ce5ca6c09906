# What Minion may do in a cluster. Apply it once, as an administrator.
#
# The scheduler is the user "minion-scheduler", or the service account of that name in kube-system.
# A node is "system:node:NAME" in the group "system:nodes". The Node authorizer gives it all that
# it needs except EndpointSlices, and what the pod network needs. A gateway is the user
# "minion-gateway".
#
# With another --scheduler-name, put that in place of default-scheduler below.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: minion-scheduler
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-scheduler
rules:
  # It registers a Node for each agent, and keeps it Ready while no minion runs there.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # It places pods, says why they wait, and ends those whose task is gone.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Pod affinity may select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # It preempts, empties and rebalances within disruption budgets.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # A pod goes where the volumes of its claims are, and some claims are bound as it is placed.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  # It publishes host-port endpoints.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, update, delete]
  # It works out which pods the NetworkPolicies select.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # It asks who the callers of its port are, and what they may do.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # `doctor` looks for DaemonSets that would fight the minions, and for ranges that collide.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-scheduler}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-scheduler}
  - {kind: ServiceAccount, name: minion-scheduler, namespace: kube-system}
---
# The heartbeats of nodes on which no minion runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: minion-scheduler
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: minion-scheduler
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: minion-scheduler}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-scheduler}
  - {kind: ServiceAccount, name: minion-scheduler, namespace: kube-system}
---
# The scheduler's own state and its election. RBAC cannot limit `create` to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: minion-scheduler
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [minion.default-scheduler]
    verbs: [get, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [minion.default-scheduler, minion-leader.default-scheduler]
    verbs: [get, update, patch, delete]
  # It does not start beside a kube-scheduler that places the same pods. `doctor` also looks
  # whether a controller manager leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-scheduler, kube-controller-manager]
    verbs: [get]
  # `doctor` compares CoreDNS's domain with that of the pods.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coredns]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: minion-scheduler
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: minion-scheduler}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-scheduler}
  - {kind: ServiceAccount, name: minion-scheduler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-proxy
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-proxy}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
# Each node keeps a route to every other, and enforces the NetworkPolicies that select its pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-routes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-routes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-routes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
# Its ConfigMaps are the addresses that NetworkPolicies select, and its Leases are the gateways.
# Whoever may write here can get past every policy.
apiVersion: v1
kind: Namespace
metadata:
  name: minion-network
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: minion-scheduler
  namespace: minion-network
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, update, delete]
  # It reports when the gateways' credentials expire.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: minion-scheduler
  namespace: minion-network
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: minion-scheduler}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-scheduler}
  - {kind: ServiceAccount, name: minion-scheduler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: minion-routes
  namespace: minion-network
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: minion-routes
  namespace: minion-network
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: minion-routes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: minion-gateway
  namespace: minion-network
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: minion-gateway
  namespace: minion-network
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: minion-gateway}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-gateway}
---
# A gateway keeps routes as a node does, and runs a proxy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-gateway
rules:
  - apiGroups: [""]
    resources: [nodes, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-gateway}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-gateway}
---
# For people: the whole page, `status`, `why` and /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-viewer
rules:
  - nonResourceURLs: [/metrics, /minion/v1/status, /minion/v1/why/*]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [minion-leader.default-scheduler]
    verbs: [get]
---
# So that those commands work with the scheduler's own --config.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-scheduler-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-viewer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-scheduler}
  - {kind: ServiceAccount, name: minion-scheduler, namespace: kube-system}
---
# The same, and `roll`, `kamikaze` and reconciling.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-operator
rules:
  - nonResourceURLs: [/metrics, /minion/v1/*]
    verbs: [get, post]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [minion-leader.default-scheduler]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
