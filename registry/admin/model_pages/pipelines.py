"""The page that defines a pipeline, and draws it before it is saved."""

import json
from typing import Any

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry.admin.base import page, who
from registry.admin.model_pages import confirmations
from registry.admin.stale import Shown
from registry.contract import json_files
from registry.contract.kinds import GENERATION, PIPELINE
from registry.contract.specs import ModelInfo
from registry.errors import BadSetting, Rejected, WouldBreak
from registry.models import Model, Version
from registry.pipelines.definition import REQUEST, Alias, Definition, Link, Node
from registry.pipelines.drawing import draw
from registry.services.pipelines import check_pipeline, save_pipeline


class PipelineForm(forms.Form):
    name = forms.CharField(
        help_text="The name that clients call. If the pipeline exists, this adds a version to it.",
        widget=forms.TextInput({"class": "vino-input", "autocomplete": "off"}),
    )
    definition = forms.CharField(
        help_text="An entry of pipeline_config_list. Its nodes are models of this registry.",
        widget=forms.Textarea({"class": "vino-input vino-code", "rows": 22, "spellcheck": "false"}),
    )

    def clean_definition(self) -> Definition:
        try:
            content = json_files.parse(self.data["definition"], "This")
            return json_files.convert(content, Definition, "This")
        except Rejected as error:
            raise forms.ValidationError(str(error)) from None


def pipeline_page(request: HttpRequest) -> HttpResponse:
    models = {model.name: model for model in Model.objects.prefetch_related("versions")}
    node_models = {name: found for name, each in models.items() if (found := _node_info(each))}
    name = request.GET.get("name", "")
    start = _initial_definition(models.get(name), node_models)
    form = PipelineForm(
        request.POST or None, initial={"name": name, "definition": _format_json(start)}
    )
    shown = Shown(
        request.POST, {f"the pipeline {name}": _latest_version(name)} if name in models else {}
    )
    context: dict[str, Any] = {"form": form, "callable": node_models, "opts": Model._meta}
    context["shown"] = shown
    form.fields["name"].required = "draw" not in request.POST
    drawn = form.cleaned_data["definition"] if form.is_valid() else None if form.is_bound else start
    try:
        if drawn:
            context["drawing"] = draw(drawn)
            context["info"] = check_pipeline(drawn)
        if form.is_valid() and "draw" not in request.POST:
            return _save(request, shown, **form.cleaned_data)
    except WouldBreak as error:
        context |= {"breaks": confirmations.listed(error.breaks)}
        context["refusal"] = confirmations.ASK_AGAIN
    except Rejected as error:
        context["refusal"] = f"{error.field}: {error}" if isinstance(error, BadSetting) else error
    title = f"Edit the pipeline {name}" if name else "New pipeline"
    return page(request, "admin/registry/model/pipeline.html", title, context)


def _save(request: HttpRequest, shown: Shown, name: str, definition: Definition) -> HttpResponse:
    def save() -> None:
        latest, subject = _latest_version(name), f"the pipeline {name}"
        if latest and shown.was_posted and subject not in shown.values:
            shown.values[subject] = latest
            raise Rejected(
                f"A pipeline named '{name}' exists already. Choose another name, or save again to "
                f"replace its {latest} with this definition."
            )
        shown.check(subject, latest)
        save_pipeline(name=name, definition=definition, by=who(request))

    confirmations.apply(request, save, name)
    return redirect("admin:registry_model_change", Model.objects.get(name=name).pk)


def _latest_version(name: str) -> str | None:
    version = Version.objects.filter(model__name=name, stored_blueprint__isnull=False).first()
    return f"version {version.number}" if version else None


def _node_info(model: Model) -> ModelInfo | None:
    """The live version's metadata, or None if a pipeline's node cannot call this model."""
    live = model.plan().live if model.enabled and not model.stateful else {}
    info = next((each.info for each in model.versions.all() if each.number in live), None)
    return info if info and info.kind not in (GENERATION, PIPELINE) else None


def _initial_definition(
    edited: Model | None, node_models: dict[str, ModelInfo]
) -> Definition | None:
    """The edited pipeline's latest definition, or else a working example with a single node."""
    if edited and (latest := edited.versions.first()) and (blueprint := latest.blueprint):
        return msgspec.structs.replace(blueprint.definition, name="")
    for name, info in node_models.items():
        inputs = [spec.name for spec in info.signature.inputs]
        outputs = [spec.name for spec in info.signature.outputs]
        node = Node(
            name="first",
            type="DL model",
            model_name=name,
            inputs=[{each: Link(REQUEST, each)} for each in inputs],
            outputs=[Alias(each, each) for each in outputs],
        )
        links = [{each: Link(node.name, each)} for each in outputs]
        return Definition(inputs=inputs, nodes=[node], outputs=links)
    return None


def _format_json(value: object, depth: int = 0) -> str:
    """JSON with one line for each link."""
    value = msgspec.to_builtins(value)
    line, pad = json.dumps(value, ensure_ascii=False), "\n" + "  " * depth
    if isinstance(value, dict) and "inputs" in value and depth < 3:
        items = [
            f"{json.dumps(key)}: {_format_json(each, depth + 1)}" for key, each in value.items()
        ]
    elif isinstance(value, list) and len(line) > 70:
        items = [_format_json(each, depth + 1) for each in value]
    else:
        return "" if value is None else line
    return f"{line[0]}{pad}  {f',{pad}  '.join(items)}{pad}{line[-1]}"
