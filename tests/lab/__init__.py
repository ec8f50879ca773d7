"""A real three-node Kubernetes cluster with injected faults. See docs/lab.md."""
