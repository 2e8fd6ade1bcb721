"""Asks a model for explanations, and for the probes that they are compared with."""
