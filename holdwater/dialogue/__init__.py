"""Talking about a scene's knowledge table, and grading what was said against it."""
