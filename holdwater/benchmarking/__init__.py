"""Throughput beside peers and our own kernel's rate."""
