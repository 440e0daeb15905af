"""The evaluation, which runs a version and the live one on the same examples."""
