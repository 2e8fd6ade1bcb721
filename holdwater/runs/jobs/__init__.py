"""The sharded jobs. Each has the shape in `runs/job.py`, and its command's function is in `api/`."""
