"""Which parts of an image drive a classifier, and dialogue about them."""
