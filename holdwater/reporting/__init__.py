"""One offline page about finished runs, with its figures as PNG and its tables as CSV."""
