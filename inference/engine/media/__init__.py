"""Decodes the images that requests carry."""
