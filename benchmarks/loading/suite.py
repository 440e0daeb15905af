"""Both benchmarks of loading, as tables."""

from benchmarks import models
from benchmarks.loading import crowd, first_request
from benchmarks.results.table import Progress, Table


def prepare() -> None:
    models.prepare("resnet")


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    loads = first_request.measure(rounds=rounds, progress=progress)
    many = crowd.measure(progress=progress)
    headings = ("Compile cache", "Load s", "Range", "First answer s")
    return [
        Table("Loading ResNet-50", headings, [each.row() for each in loads], loads),
        Table("On-demand models", ("", ""), list(many.rows().items()), many),
    ]
