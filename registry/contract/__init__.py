"""The plain data and rules that the registry shares with the engine. No Django."""
