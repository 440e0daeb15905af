"""Every metric's type and help text, in the order of a scrape."""

from collections.abc import Callable

_COUNTERS = {
    "ovms_requests_success": "Requests that were answered.",
    "ovms_requests_fail": "Requests to a known model that failed.",
    "ovms_requests_accepted": "Text requests that reached their model.",
    "ovms_requests_rejected": "Text requests to a known model that failed before reaching it.",
    "ovms_graph_error": "Text requests that failed after reaching their model.",
    "ovms_responses": "Whole replies to text requests, and events of streamed ones.",
    "vinoteca_prompt_tokens_total": "Tokens read.",
    "vinoteca_generated_tokens_total": "Tokens generated.",
    "vinoteca_draft_tokens_total": "Tokens that a language model's draft model has guessed.",
    "vinoteca_draft_accepted_tokens_total": "A draft model's guesses that were right.",
    "vinoteca_model_process_faults_total": "Crashes, hangs and memory overruns of model processes.",
    "vinoteca_request_log_dropped_total": "Entries and bodies that the request log left out.",
}
_HISTOGRAMS = {
    "ovms_request_time_us": "From an inference request's arrival to the end of its answer.",
    "ovms_inference_time_us": "How long the batch ran that a request was in.",
    "ovms_wait_for_infer_req_time_us": "How long a request waited for an infer slot.",
    "ovms_graph_processing_time_us": "From a text request's arrival to the end of its answer.",
    "ovms_graph_request_latency_us": "From a streamed request's arrival to each of its events.",
    "vinoteca_batch_size": "Requests that ran together.",
    "vinoteca_time_to_first_token_seconds": "From a request's arrival to its first token.",
}
_GAUGES = {
    "ovms_streams": "OpenVINO's execution streams.",
    "ovms_current_requests": "Requests that run, or wait for a slot.",
    "ovms_infer_req_queue_size": "Infer slots.",
    "ovms_infer_req_active": "Infer slots in use.",
    "ovms_current_graphs": "Text requests that have been accepted and have not ended.",
    "vinoteca_running_sequences": "Answers that a language model's latest step worked on.",
    "vinoteca_kv_cache_bytes": "The size of the KV cache.",
    "vinoteca_kv_cache_used_bytes": "The part of the KV cache that running answers hold.",
    "vinoteca_model_replicas": "Replicas that have this version loaded.",
    "vinoteca_replicas": "Replicas on this port.",
    "vinoteca_memory_used_bytes": "What the loaded models took in their checks.",
    "vinoteca_memory_budget_bytes": "What loaded models may take.",
    "vinoteca_wanted_versions": "Versions that should be loaded.",
    "vinoteca_loaded_versions": "Wanted versions that are loaded, with their last good settings.",
    "vinoteca_database_up": "1 if every replica on this port can read the database.",
    "vinoteca_revision_lag": "Changes to the registry that the slowest replica has not read.",
    "vinoteca_workers": "Workers whose heartbeat is live, or was lost in the last five minutes.",
    "vinoteca_jobs": "Jobs under way, and failed jobs that no later job has replaced.",
    "vinoteca_disk_free_bytes": "What can still be written to a folder's disk.",
    "vinoteca_disk_size_bytes": "The size of a folder's disk.",
}
FAMILIES = {
    name: (kind, text)
    for kind, texts in {"counter": _COUNTERS, "histogram": _HISTOGRAMS, "gauge": _GAUGES}.items()
    for name, text in texts.items()
}
# Most metrics are summed over the replicas. These describe something that the replicas share, so
# one replica's value is picked.
SHARED: dict[str, Callable[[list[float]], float]] = {
    "vinoteca_database_up": min,
    "vinoteca_revision_lag": max,
    "vinoteca_workers": max,
    "vinoteca_jobs": max,
    "vinoteca_disk_free_bytes": min,
    "vinoteca_disk_size_bytes": min,
}
