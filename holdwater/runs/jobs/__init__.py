"""The jobs, and the Python twin of each one's command."""
