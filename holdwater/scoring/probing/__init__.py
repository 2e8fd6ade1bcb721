"""Asks a model for explanations, for the probes that they are compared with, and for the faithfulness tests."""

from holdwater.scoring.probing.generate import generate_replies, generated_schema
from holdwater.scoring.probing.settings import ProbeSettings

__all__ = ["ProbeSettings", "generate_replies", "generated_schema"]
