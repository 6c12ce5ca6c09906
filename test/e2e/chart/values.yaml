image: minion.test/busybox:1
replicas: 2
# A requirement of node affinity, which limits where the replicas run.
nodes: {key: kubernetes.io/os, operator: In, values: [linux]}
# What each replica answers, followed by its name.
greeting: hello
# Besides the release's own hooks, only pods with these labels may connect.
clients:
  role: friend
