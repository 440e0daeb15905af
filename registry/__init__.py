"""What should be served: models, versions, jobs and keys, with their admin and REST API."""
