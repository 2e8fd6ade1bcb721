"""Probing a model, and measuring its replies. `pipeline.py` has the loop, and `measures/` what it runs."""
