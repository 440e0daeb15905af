"""The pages that judge a model's answers, the request log, and the webhook."""
