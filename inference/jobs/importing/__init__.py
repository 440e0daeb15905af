"""The import, which downloads a version's files or converts them."""
