"""What stands around Django: request limits, error pages, the theme and proxies."""
