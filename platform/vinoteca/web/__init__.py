"""The layers around Django's views: request limits, error pages, the theme and proxies."""
