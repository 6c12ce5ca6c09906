# What Minion may do in a cluster. Apply it once, as an administrator.
#
# The scheduler is the user "minion-scheduler", or the service account of that name in kube-system.
# A node is "system:node:NAME" in the group "system:nodes". The Node authorizer gives it all that
# it needs except EndpointSlices, and the other Nodes.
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
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [update, patch]
  # It places pods, says why they wait, and ends those whose task is gone.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [update, patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, update, patch]
  # Pod affinity may select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # It preempts, empties and rebalances within disruption budgets.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  # A pod goes where the volumes of its claims are, and some claims are bound as it is placed.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  # It publishes host-port endpoints.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, patch, delete]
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
    verbs: [get, list, watch, create, update, patch, delete]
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
# The scheduler's own state, and its election.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: minion-scheduler
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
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
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-proxy}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
# Only --pod-network=routed needs these two: each node keeps a route to every other.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-routes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-routes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-routes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
