"""The baselines' subspaces. Fitting one returns steps that run in numpy and export themselves to ONNX."""
