"""What the statistics behind the dashboard and /metrics cost the smallest model."""
