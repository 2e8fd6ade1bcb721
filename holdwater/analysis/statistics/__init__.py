"""Statistics of scores. SciPy is imported where it is used, so that `import holdwater` stays light."""
