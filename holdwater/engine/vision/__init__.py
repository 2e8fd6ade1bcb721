"""Image classifiers and segmenters, in ONNX Runtime or torch."""
