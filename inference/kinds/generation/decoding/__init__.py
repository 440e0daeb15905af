"""Drives OpenVINO GenAI, inside a language model's own process."""
