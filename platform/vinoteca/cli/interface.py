"""What the commands have in common with Django's management commands."""

BY = "command line"  # The author that the history shows for a command's changes.
