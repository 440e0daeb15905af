"""How a serving process follows the registry, and reports to it."""
