"""Text handling that several kinds share, and the types in which protocols speak to them."""
