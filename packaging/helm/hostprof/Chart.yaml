apiVersion: v2
name: hostprof
description: Continuous profiler for every process on each node
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
