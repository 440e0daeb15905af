"""Who may do what, where keys are required. The walks fail on a route that is not listed here."""

from registry.contract.scopes import ALL as SCOPES

GROUPS = ("viewer", "operator", "administrator")
# `limited` is a manage key for another model than the one asked for, `token` the playground's
# token for that very one, and `ungrouped` a login that is in no group.
KEYS, LOGINS = {*SCOPES, "limited"}, {*GROUPS, "ungrouped"}
ANYONE = {"nobody", "unknown key", "token", *KEYS, *LOGINS}

MANAGE = {"manage"}
PUBLISH = {"publish", *MANAGE}
BROWSE = {"read", *PUBLISH}
INFER = {"infer", "token", *MANAGE}
DESCRIBE = {*SCOPES, "token"}
ITS_OWN = {"limited"}  # It is let in, and shown only its own models.

ADMINISTRATORS = {"administrator"}
OPERATORS = {"operator", *ADMINISTRATORS}
VIEWERS = {"viewer", *OPERATORS}


def _table(*rows):
    """A line is a route, after its methods if it has any."""
    table = {}
    for callers, lines in rows:
        for line in lines.strip().splitlines():
            *methods, route = line.split()
            table |= {f"{method} {route}".strip(): callers for method in methods or [""]}
    return table


INFERENCE = _table(
    (
        ANYONE,
        """
        GET /v2/health/live
        GET /v2/health/ready
        GET /v2/models/m/ready
        """,
    ),
    (
        ANYONE,  # Each is told that this is not offered.
        """
        GET /v2/systemsharedmemory/status
        GET /v2/cudasharedmemory/status
        GET /v2/trace/setting
        GET /v2/logging
        """,
    ),
    (
        DESCRIBE,
        """
        GET /v2/models/m
        GET /v2/models/m/versions/1
        GET /v2/models/m/config
        GET /v1/models/m
        GET /v1/models/m/versions/1
        GET /v1/models/m/labels/default/metadata
        GET /v3/models/m
        POST /api/show
        """,
    ),
    (
        DESCRIBE | ITS_OWN,
        """
        GET /v2
        POST /v2/repository/index
        GET /v1/config
        GET /v1/models
        GET /v3/models
        GET /api/tags
        GET /api/ps
        GET /api/version
        """,
    ),
    (
        INFER,
        """
        POST /v2/models/m/infer
        POST /v2/models/m/generate
        POST /v2/models/m/generate_stream
        POST /v1/models/m:predict
        POST /v1/tasks/m
        POST /v1/messages
        POST /v1/messages/count_tokens
        POST /v2/rerank
        POST /api/chat
        POST /api/generate
        POST /api/embed
        POST /api/embeddings
        """
        + "\n".join(
            f"POST /{prefix}/{route}"
            for prefix in ("v1", "v3", "v3/v1")
            for route in (
                *(
                    "chat/completions",
                    "completions",
                    "embeddings",
                    "rerank",
                    "classify",
                    "tokenize",
                    "responses",
                ),
                *(
                    "audio/speech",
                    "audio/transcriptions",
                    "audio/translations",
                    "images/generations",
                ),
            )
        ),
    ),
    (INFER | ITS_OWN, "GET DELETE /v1/responses/resp_"),
    (BROWSE, "GET /metrics \n GET /v2/models/m/stats"),
    (BROWSE | ITS_OWN, "GET /v2/models/stats"),
    (PUBLISH, "POST /v1/config/reload"),
    (MANAGE, "POST /v2/repository/models/m/load \n POST /v2/repository/models/absent/unload"),
    (set(), "POST /v1/models/m:classify \n POST /v1/models/m:regress"),
)

GRPC = _table(
    (
        ANYONE,
        """
        GRPCInferenceService.ServerLive
        GRPCInferenceService.ServerReady
        GRPCInferenceService.ModelReady
        Health.Check
        Health.Watch
        ServerReflection.ServerReflectionInfo
        """,
    ),
    (
        ANYONE,  # Each is told that this is not offered.
        """
        GRPCInferenceService.SystemSharedMemoryStatus
        GRPCInferenceService.SystemSharedMemoryRegister
        GRPCInferenceService.SystemSharedMemoryUnregister
        GRPCInferenceService.CudaSharedMemoryStatus
        GRPCInferenceService.CudaSharedMemoryRegister
        GRPCInferenceService.CudaSharedMemoryUnregister
        GRPCInferenceService.TraceSetting
        GRPCInferenceService.LogSettings
        Health.List
        """,
    ),
    (DESCRIBE, "GRPCInferenceService.ModelMetadata \n GRPCInferenceService.ModelConfig"),
    (
        DESCRIBE | ITS_OWN,
        "GRPCInferenceService.ServerMetadata \n GRPCInferenceService.RepositoryIndex",
    ),
    (INFER, "GRPCInferenceService.ModelInfer \n GRPCInferenceService.ModelStreamInfer"),
    (BROWSE, "GRPCInferenceService.ModelStatistics"),
    (
        MANAGE,
        "GRPCInferenceService.RepositoryModelLoad \n GRPCInferenceService.RepositoryModelUnload",
    ),
)

WEBSOCKETS = _table(
    (
        VIEWERS,
        "dashboard \n model \n job \n tuning \n machines \n evaluations \n evaluation \n rollouts"
        "\n optimization",
    )
)

API = _table(
    (LOGINS, "GET /api/"),
    (KEYS | LOGINS, "GET /api/schema/"),
    (
        BROWSE | VIEWERS,
        """
        GET /api/models/{name}/
        GET /api/models/{name}/versions/
        GET /api/models/{name}/versions/{number}/
        GET /api/models/{name}/aliases/{alias}/
        GET /api/models/{name}/releases/
        GET /api/models/{name}/comparison/
        GET /api/models/{name}/traffic/
        GET /api/jobs/{pk}/
        GET /api/tunings/{pk}/
        GET /api/test-sets/{pk}/
        GET /api/evaluations/{pk}/
        GET /api/optimizations/{pk}/
        GET /api/requests/{pk}/
        GET /api/shadows/{pk}/
        GET /api/rollouts/{pk}/
        GET /api/traffic/
        GET /api/history/
        GET /api/workers/
        GET /api/replicas/
        """,
    ),
    (
        BROWSE | VIEWERS | ITS_OWN,
        """
        GET /api/models/
        GET /api/versions/
        GET /api/jobs/
        GET /api/tunings/
        GET /api/test-sets/
        GET /api/evaluations/
        GET /api/optimizations/
        GET /api/requests/
        GET /api/shadows/
        GET /api/rollouts/
        GET /api/revision/
        """,
    ),
    (
        PUBLISH | OPERATORS,
        """
        POST /api/models/{name}/versions/
        PATCH /api/models/{name}/versions/{number}/
        POST /api/pulls/
        POST /api/jobs/{pk}/retry/
        POST /api/jobs/{pk}/stop/
        """,
    ),
    (
        MANAGE | OPERATORS,
        """
        POST /api/models/
        PATCH /api/models/{name}/
        DELETE /api/models/{name}/versions/{number}/
        GET /api/models/{name}/versions/{number}/files/
        GET /api/models/{name}/versions/{number}/files/{file}
        GET /api/test-sets/{pk}/file/
        PUT DELETE /api/models/{name}/aliases/{alias}/
        POST /api/models/{name}/reload/
        POST /api/models/{name}/rollback/
        PUT /api/pipelines/{name}/
        POST /api/tunings/
        POST /api/tunings/{pk}/apply/
        POST /api/tunings/{pk}/stop/
        POST /api/test-sets/
        DELETE /api/test-sets/{pk}/
        POST /api/optimizations/
        POST /api/evaluations/
        POST /api/evaluations/{pk}/stop/
        POST /api/requests/{pk}/replay/
        POST /api/requests/{pk}/keep/
        POST /api/shadows/
        POST /api/shadows/{pk}/stop/
        POST /api/rollouts/
        POST /api/rollouts/{pk}/stop/
        """,
    ),
    (MANAGE | ADMINISTRATORS, "DELETE /api/models/{name}/"),
    (OPERATORS, "POST /api/models/{name}/token/"),
    (
        ADMINISTRATORS,
        """
        GET PUT /api/webhook/
        GET POST /api/keys/
        GET DELETE /api/keys/{pk}/
        GET POST /api/users/
        GET PATCH DELETE /api/users/{pk}/
        """,
    ),
    (set(), "POST /api/ \n GET POST /api/{other}"),
)


def _pages(model, *, view, add=frozenset(), change=frozenset(), delete=frozenset()):
    """Those that Django gives every model."""
    page = f"/admin/{model}/{{pk}}/"
    return [
        (view, f"GET POST /admin/{model}/ \n GET POST {page}history/ \n GET {page}change/"),
        (add, f"GET POST /admin/{model}/add/"),
        (change, f"POST {page}change/"),
        (delete, f"GET POST {page}delete/"),
        (LOGINS, f"GET POST {page}"),  # It only leads on to change/.
    ]


_ALL_OF_IT = dict.fromkeys(("view", "add", "change", "delete"), ADMINISTRATORS)

ADMIN = _table(
    (ANYONE, "GET POST / \n GET POST /admin/login/"),
    (
        LOGINS,
        """
        GET POST /admin/
        POST /admin/logout/
        GET POST /admin/password_change/
        GET /admin/password_change/done/
        GET /admin/jsi18n/
        GET POST /admin/search/
        """,
    ),
    *_pages("registry/model", view=VIEWERS, add=OPERATORS, change=OPERATORS, delete=ADMINISTRATORS),
    *_pages("registry/version", view=VIEWERS, delete=OPERATORS),
    *_pages("registry/job", view=VIEWERS, change=VIEWERS),  # That page takes no form.
    *_pages("registry/loggedrequest", view=VIEWERS, change=VIEWERS),  # It ignores a viewer's form.
    *_pages("registry/release", view=VIEWERS),
    *_pages("registry/auditentry", view=VIEWERS),
    *_pages("registry/apikey", **_ALL_OF_IT | {"change": set()}),
    *_pages("auth/user", **_ALL_OF_IT),
    *_pages("auth/group", **_ALL_OF_IT),
    (
        VIEWERS,
        """
        GET POST /admin/{app}/
        GET POST /admin/registry/replica/
        GET POST /admin/registry/model/{pk}/compare/
        GET /admin/registry/model/{pk}/tune/
        GET /admin/registry/model/{pk}/optimize/
        GET /admin/registry/model/{pk}/quality/
        GET /admin/registry/model/{pk}/evaluation/
        GET /admin/registry/model/{pk}/rollouts/
        """,
    ),
    (
        OPERATORS,
        """
        GET POST /admin/registry/model/pull/
        GET POST /admin/registry/model/uploaded/
        GET POST /admin/registry/model/pipeline/
        GET POST /admin/registry/model/{pk}/alias/
        GET POST /admin/registry/version/{pk}/notes/
        POST /admin/registry/model/{pk}/reload/
        POST /admin/registry/model/{pk}/unload-first/
        POST /admin/registry/model/{pk}/rollback/
        POST /admin/registry/model/{pk}/tune/
        POST /admin/registry/model/{pk}/optimize/
        POST /admin/registry/model/{pk}/quality/
        POST /admin/registry/model/{pk}/rollouts/
        POST /admin/registry/job/{pk}/retry/
        POST /admin/registry/job/{pk}/stop/
        """,
    ),
    (
        ADMINISTRATORS,
        "GET POST /admin/auth/user/{pk}/password/ \n GET POST /admin/registry/webhook/",
    ),
    (
        set(),
        """
        GET /admin/logout/
        POST /admin/registry/model/{pk}/evaluation/
        POST /admin/password_change/done/
        POST /admin/jsi18n/
        GET POST /admin/autocomplete/
        GET POST /admin/r/{content_type_id}/{pk}/
        GET /admin/registry/model/{pk}/reload/
        GET /admin/registry/model/{pk}/unload-first/
        GET /admin/registry/model/{pk}/rollback/
        GET /admin/registry/job/{pk}/retry/
        GET /admin/registry/job/{pk}/stop/
        GET POST /admin/{other}
        """,
    ),
)
