"""The pages for test sets, gates, evaluations, rollouts, the request log and the webhook."""
