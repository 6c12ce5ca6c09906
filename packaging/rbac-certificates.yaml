# What --issue-node-certificates needs besides rbac.yaml. With it the scheduler can get the identity
# of any node, though of nobody else, so apply it only if you use that flag.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-certificates
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get, list]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-certificates
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minion-certificates}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: minion-scheduler}
  - {kind: ServiceAccount, name: minion-scheduler, namespace: kube-system}
