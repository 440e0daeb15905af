"""`vinoteca run`, which asks a model from the terminal."""
