"""The management API. Views check access and shape replies; services do the work."""
