"""One confidence from a question's scores and their evidence: features, a fit, and the file that holds it."""
