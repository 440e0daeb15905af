"""The commands that look after a server: its state, its logs and its keys."""
