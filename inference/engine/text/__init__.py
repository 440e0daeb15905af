"""Text handling that several kinds share, and the types that protocols use to call them."""
