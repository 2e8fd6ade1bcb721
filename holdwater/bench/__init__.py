"""Throughput beside peers and the hardware's ceiling."""
