"""Checks what an answer states against the knowledge table."""
