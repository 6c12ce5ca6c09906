"""`minion-scheduler init` and `renew`, with the real kubeadm."""
