"""Tells whether a model's explanations hold water."""
