"""whisper-base, against OpenVINO GenAI's bare pipeline and faster-whisper."""
