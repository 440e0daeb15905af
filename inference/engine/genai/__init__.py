"""OpenVINO GenAI's pipelines. Those that block until they are done each run in a child process,
where `child` serves the `Worker` of a kind, and `model` stands for it in the server."""
