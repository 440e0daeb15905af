"""Prometheus's /metrics, added up over the replicas that share a port."""
