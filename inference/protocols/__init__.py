"""Wire formats over the engine. Nothing here touches the database or the broker."""
