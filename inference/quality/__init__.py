"""Whether a version is right: comparing answers, shadowing traffic, and logging requests."""
