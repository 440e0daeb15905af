"""Where versions' files lie, and how they travel between machines."""
