# A node without Mesos, as /etc/minion/node.yaml. Mesos agents do not need this file.
#
# Each key is a flag of `minion run`; see minion(1). To check the settings and the host:
#     minion doctor --config=/etc/minion/node.yaml

# The pods in this directory run here, and follow changes to their files.
static-pods-config: /etc/minion/pods

# With a kubeconfig for system:node:NAME the host is also a Kubernetes node, and serves Services.
#kubeconfig: /etc/minion/kubeconfig
#cluster-dns: 10.96.0.10

# To reach the other nodes' pods. It needs the kubeconfig, and a podCIDR on the Node.
#pod-network: overlay
# To enforce NetworkPolicies on that network. It needs minion-scheduler in the cluster.
#network-policy: true

#docker-endpoint: unix:///var/run/docker.sock
#allow-privileged: true
#log-level: debug
