"""A serving process's link to the registry: it follows it, and reports to it."""
