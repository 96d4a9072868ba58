apiVersion: v2
name: lastcall
description: Drains nodes before the cloud takes them, guards pods that others stop, collects finished pods, and publishes a shutdown budget.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.27.0-0'
