"""Streamed tokens a second, against a bare ContinuousBatchingPipeline loop."""
