"""The types of job. Dispatch, workers, tasks, the API and the pages all follow this table."""

from dataclasses import dataclass

from registry.contract import scopes


@dataclass(frozen=True, kw_only=True)
class JobType:
    kind: str  # Stored in each job's row, and shown by the API. At most 10 characters.
    noun: str  # What pages and messages call it.
    task: str  # The name of its Celery task.
    # The function that a worker calls with the job's lease. It is named and not imported, because
    # the registry must not import `inference`.
    runner: str
    queue: str = ""  # If empty, the job goes to a worker that has the model's device.
    concurrency: int = 1  # How many of these jobs one worker runs at once.
    # Whether the version waits for the job, and fails with it. Only such a job can be retried.
    decides_state: bool = False
    # Who may stop it: a key with one of these scopes, or a login with this permission.
    stop_scopes: frozenset[str] = scopes.CAN_MANAGE
    stop_permission: str = "registry.change_model"
    results_page: str = ""  # An admin view that takes the model's id, and `?<noun>=<job id>`.

    @property
    def needs_device(self) -> bool:
        return not self.queue


CHECK = JobType(
    kind="warm",
    noun="check",
    task="vinoteca.warm",
    runner="inference.jobs.check.check_job:run",
    concurrency=2,
    decides_state=True,
    stop_scopes=scopes.CAN_PUBLISH,
    stop_permission="registry.add_version",
)
IMPORT = JobType(
    kind="import",
    noun="import",
    task="vinoteca.import",
    runner="inference.jobs.importing.import_job:run",
    queue="import",
    concurrency=16,  # Most imports only wait. Downloads and conversions have their own limits.
    decides_state=True,
    stop_scopes=scopes.CAN_PUBLISH,
    stop_permission="registry.add_version",
)
TUNE = JobType(
    kind="tune",
    noun="tuning",
    task="vinoteca.tune",
    runner="inference.jobs.tuning.job:run",
    results_page="admin:registry_model_tune",
)
EVALUATE = JobType(
    kind="evaluate",
    noun="evaluation",
    task="vinoteca.evaluate",
    runner="inference.jobs.evaluation.job:run",
    results_page="admin:registry_model_evaluation",
)
OPTIMIZE = JobType(
    kind="optimize",
    noun="optimization",
    task="vinoteca.optimize",
    runner="inference.jobs.optimization.job:run",
    results_page="admin:registry_model_optimize",
)

JOB_TYPES = {each.kind: each for each in (CHECK, IMPORT, TUNE, EVALUATE, OPTIMIZE)}


def choices() -> list[tuple[str, str]]:
    """Migrations refer to this function, so a new type needs no migration."""
    return [(each.kind, each.noun.capitalize()) for each in JOB_TYPES.values()]
