"""What a GGUF file needs beyond what OpenVINO GenAI does with it."""
