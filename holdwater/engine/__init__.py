"""Models served in-process: generation, entailment and vision."""
