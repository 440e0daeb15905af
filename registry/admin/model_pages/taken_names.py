"""The question that the Upload and Pull pages ask before adding a version to an existing model."""

from typing import NamedTuple

from django.http import HttpRequest

from registry import policy
from registry.contract.names import check_name
from registry.contract.releases import DEFAULT, describe
from registry.errors import BadSetting
from registry.models import Model


class Question(NamedTuple):
    name: str
    text: str
    button: str


def question_for(request: HttpRequest, name: str) -> Question | None:
    """None if the name is free, or the page was opened for this very model.

    Raises `BadSetting` if no version can be added under the name.
    """
    check_name(name)
    model = Model.objects.filter(name=name).first()
    if model is None:
        return None
    if model.is_pipeline or model.from_file:
        owner = "a pipeline" if model.is_pipeline else "a model of the config file"
        raise BadSetting("name", f"'{name}' is {owner}, and takes no files. Choose another name.")
    if name == request.GET.get("name"):
        return None
    number = model.last_version + 1
    return Question(
        name=name,
        text=f"A model named '{name}' exists already. This would be its version {number}"
        f"{_consequence(model, number)}. For a separate model, choose another name.",
        button=f"Add version {number}",
    )


def _consequence(model: Model, number: int) -> str:
    if not (live := model.plan().live):
        return ""
    chosen = policy.choose(model.model_version_policy, [*model.ready_numbers(), number])
    if DEFAULT in model.aliases or number not in chosen:
        return f", and {describe(live)} would stay live"
    return f", and would replace the live {describe(live)} as soon as it passes its check"
