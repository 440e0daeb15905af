"""The formats in which language models write reasoning and tool calls, and their parser."""
