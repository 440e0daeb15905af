"""What a replica counts."""
