apiVersion: v2
name: firstfault
description: Finds the root cause when a Kubernetes cluster breaks
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.24.0-0"
