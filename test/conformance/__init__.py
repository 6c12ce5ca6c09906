"""Kubernetes' own end-to-end tests, on the local cluster. docs/conformance.md is the manual."""
