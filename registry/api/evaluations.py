"""Test sets, and the evaluations that run them."""

from pathlib import Path
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import actor
from registry.api.collections import Collection, filtered_by, may_see_bodies, version_field
from registry.api.parsers import FormParser
from registry.api.serializers import RefusesUnknown, WithJobSerializer
from registry.importers import Incoming
from registry.models import Evaluation, TestSet
from registry.services import evaluations, jobs, test_sets
from registry.test_sets import portable
from registry.test_sets.limits import MAX_EXAMPLES


class NewTestSetSerializer(RefusesUnknown):
    also_accepted = frozenset({"csrfmiddlewaretoken"})

    model = serializers.CharField()
    name = serializers.CharField(help_text="It replaces a test set of the same name.")
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        required=False,
        help_text="JSON Lines, a CSV, an .npz, or a zip of images in folders named by label.",
    )
    captured = serializers.IntegerField(
        min_value=0,
        max_value=MAX_EXAMPLES,
        default=0,
        help_text="In place of files: take up to this many of the latest captured requests.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs.get("files")) == bool(attrs["captured"]):
            raise serializers.ValidationError({"files": "Send parts named 'files', or 'captured'."})
        return attrs


class TestSetSerializer(serializers.ModelSerializer):
    model = serializers.CharField(source="model.name")
    examples = serializers.IntegerField(source="size")

    class Meta:
        model = TestSet
        fields = ["id", "model", "name", "examples", "labelled", "created_at", "created_by"]


class TestSetDetailSerializer(TestSetSerializer):
    checksum = serializers.SerializerMethodField(help_text="The SHA-256 of its download.")

    class Meta(TestSetSerializer.Meta):
        fields = [*TestSetSerializer.Meta.fields, "checksum"]

    def get_checksum(self, test_set: TestSet) -> str:
        return portable.checksum(test_set.contents())


class EvaluateSerializer(RefusesUnknown):
    model = serializers.CharField()
    version = version_field()
    test_set = serializers.CharField(help_text="Its name.")


class DifferenceSerializer(serializers.Serializer):
    place = serializers.CharField(help_text="The example's row or file.")
    verdict = serializers.CharField(help_text="failed, changed, near tie, wrong or same.")
    input = serializers.CharField()
    picture = serializers.CharField(help_text="A data: URL, if the input is an image.")
    expected = serializers.CharField()
    before = serializers.CharField(help_text="The baseline's answer.")
    after = serializers.CharField()
    score = serializers.FloatField(allow_null=True)


def _figure(source: str, text: str = "", field: Any = serializers.FloatField) -> Any:
    return field(source=f"result.{source}", default=None, allow_null=True, help_text=text or None)


class FiguresSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="pk", help_text="Also the id of its job.")
    test_set = serializers.CharField()
    baseline = serializers.IntegerField(allow_null=True, help_text="The version compared with.")
    examples = _figure("examples", field=serializers.IntegerField)
    accuracy = _figure("own.accuracy", "Over the examples that have a label.")
    baseline_accuracy = _figure("baseline.accuracy")
    agreement = _figure("agreement", "With the baseline.")
    method = _figure("method", "How two answers were compared.", serializers.CharField)
    changed = _figure("changed", field=serializers.IntegerField)
    near_ties = _figure("near_ties", "Changes that do not count.", serializers.IntegerField)
    failed = _figure("own.errors", "Examples that got an error.", serializers.IntegerField)
    p50_ms, p95_ms = _figure("own.p50_ms"), _figure("own.p95_ms")
    baseline_p50_ms, baseline_p95_ms = _figure("baseline.p50_ms"), _figure("baseline.p95_ms")


class EvaluationSerializer(WithJobSerializer, FiguresSerializer):
    pass


class EvaluationDetailSerializer(EvaluationSerializer):
    differences = serializers.SerializerMethodField(help_text="Null unless you may see bodies.")

    @extend_schema_field(DifferenceSerializer(many=True, allow_null=True))
    def get_differences(self, evaluation: Evaluation) -> Any:
        return evaluation.stored_differences if may_see_bodies(self.context["request"]) else None


@extend_schema(tags=["quality"])
class _TestSetView(Collection):
    queryset = TestSet.objects.select_related("model")
    serializer_class: type[serializers.Serializer] = TestSetSerializer


@extend_schema_view(get=filtered_by())
class TestSetList(_TestSetView, generics.ListAPIView):
    """Test sets, without their contents."""

    parser_classes = [FormParser]

    @extend_schema(request=NewTestSetSerializer, responses={201: TestSetSerializer})
    def post(self, request: Request) -> Response:
        model, given = self.order(NewTestSetSerializer)
        files = [Incoming(f.name, Path(f.temporary_file_path())) for f in given.get("files", ())]
        if files:
            made = test_sets.upload_test_set(model, given["name"], files, by=actor(request))
        else:
            made = test_sets.from_captured(
                model, given["name"], given["captured"], by=actor(request)
            )
        return Response(TestSetSerializer(made).data, status=201)


class TestSetDetail(_TestSetView, generics.RetrieveDestroyAPIView):
    """One test set. Its evaluations outlive it."""

    serializer_class = TestSetDetailSerializer

    def perform_destroy(self, instance: TestSet) -> None:
        test_sets.delete_test_set(instance, by=actor(self.request))


@extend_schema(tags=["quality"])
class _EvaluationView(Collection):
    queryset = Evaluation.objects.select_related("job__version__model").defer("replayed")
    serializer_class: type[serializers.Serializer] = EvaluationDetailSerializer
    # Not "pk": Django checks a number's range for an integer column, but not for a relation.
    lookup_field, lookup_url_kwarg = "job__id", "id"
    model_path = "job__version__model__name"
    filters = {"version": ("job__version__number", version_field())}


@extend_schema_view(get=filtered_by(version=int))
class EvaluationList(_EvaluationView, generics.ListAPIView):
    """Evaluations, newest first."""

    queryset = _EvaluationView.queryset.defer("stored_differences")
    serializer_class = EvaluationSerializer

    @extend_schema(request=EvaluateSerializer, responses={202: EvaluationSerializer})
    def post(self, request: Request) -> Response:
        """Queues a job that runs the test set on the version, and on the live version."""
        model, given = self.order(EvaluateSerializer)
        order = model, given["version"], given["test_set"]
        made = evaluations.start_evaluation(*order, by=actor(request))
        return Response(EvaluationSerializer(made).data, status=202)


class EvaluationDetail(_EvaluationView, generics.RetrieveAPIView):
    """One evaluation, with the examples that failed, changed or were wrong."""


class StopEvaluation(_EvaluationView):
    @extend_schema(request=None)
    def post(self, request: Request, id: int) -> Response:
        """A version that was waiting for it is held."""
        jobs.stop(self.get_object().job, by=actor(request))
        return Response(self.get_serializer(self.get_object()).data)
