"""Several models, and Python nodes, behind one name."""
