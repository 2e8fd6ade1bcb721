"""Readers of users' files and tables. docs/input.md says what they accept.

Each reads its input once, checks every row and keeps the result in a scratch file. So the row count and the
schema are known before a run starts, and memory does not grow with the input.
"""

from holdwater.inputs.intake import REJECTS, InputSettings, Source, open_rows
from holdwater.inputs.questions import open_questions
from holdwater.inputs.replies import open_replies

__all__ = ["REJECTS", "InputSettings", "Source", "open_questions", "open_replies", "open_rows"]
