# The scheduler's settings, as /etc/minion/scheduler.yaml. Each key is a flag; see
# minion-scheduler(1). The user minion-scheduler must be able to read the files named here.

kubeconfig: /etc/minion/scheduler.kubeconfig

# HOST:PORT,... or zk://HOST:PORT,.../PATH
mesos-master: localhost:5050

# Set one of these two. The first needs rbac-certificates.yaml, and agents that authenticate their
# executors. The second is where each agent has its own node's kubeconfig.
#issue-node-certificates: true
#minion-kubeconfig: /etc/minion/kubeconfig

# For a master that speaks TLS.
#mesos-tls: true
#mesos-ca-file: /etc/minion/mesos-ca.crt

# What the page shows to those who have not logged in: none, summary or full.
#anonymous-access: summary

# Where agents fetch the minion from. By default it is the address that reaches the master.
#address: 192.0.2.10

# For one of several replicas, which must all have the same settings but for the address.
#ha: true

# To keep kube-scheduler, and place only the pods that have this schedulerName. Put the name in
# rbac.yaml too.
#scheduler-name: mesos

# The default network needs UDP port 8478 open between the agents. Nodes that have no podCIDR get
# their pods' addresses from cluster-cidr, which no host or Service may use.
#pod-network: overlay
#cluster-cidr: 10.224.0.0/11

#agent-selector: rack in (a,b),!spot
#mesos-framework-roles: kubernetes,*
#mesos-default-pod-roles: kubernetes,*
#cluster-dns: 10.96.0.10
#minion-arg: [--max-log-size=20Mi, --seccomp-default]
