"""Ollama's API, which shares /api/ with the management API."""
