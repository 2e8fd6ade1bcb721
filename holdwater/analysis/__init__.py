"""What is made of finished scores: statistics, calibration, selections and comparisons."""
