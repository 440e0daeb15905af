"""Where versions' files are stored, and how they are copied between machines."""
