from inference.engine.text.generation import Generation as Generation
