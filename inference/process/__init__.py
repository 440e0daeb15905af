"""Child processes, and the limits of the process that we run in."""
