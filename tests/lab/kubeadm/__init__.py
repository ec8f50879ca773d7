"""Machines that real kubeadm makes into a cluster. Use them with `Layout(kubeadm=True)`."""
