"""Reading replies, probing a model, and measuring how its explanations agree."""
