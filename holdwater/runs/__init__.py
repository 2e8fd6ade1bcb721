"""Input readers, shards, the run folder, resuming, and the executors."""
