"""Shards, the run folder, resuming, the executors and the sharded jobs."""
