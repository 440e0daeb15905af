"""Vinoteca: a model registry and inference server on OpenVINO."""

__version__ = "0.1.0"
