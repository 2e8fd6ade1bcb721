"""What the statistics of scores are built from."""
