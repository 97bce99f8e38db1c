"""Inference with a trained model: on image files, through ONNX, and in MLflow's model server."""
