"""Streamed tokens a second: against a bare GenAI loop and llama-server, and with speculation."""
