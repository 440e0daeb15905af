"""A model's serving settings.

Each is declared here once. Its column, its place in the admin's form, its field in the REST API,
its key in a config file and its validation all follow from that declaration.
"""

from typing import Any, TypeVar

import msgspec

from registry.contract import devices, kinds, preprocessing, resolutions, shapes
from registry.contract.declarations import PER_CHANNEL, Section, Setting
from registry.contract.kinds import (
    DETECTOR,
    EMBEDDING,
    GENERATION,
    IMAGE_GENERATION,
    RERANK,
    SPEECH,
    TENSOR,
    TEXT_CLASSIFIER,
    TEXT_TASK,
    TRANSCRIPTION,
)

T = TypeVar("T")

# The OpenVINO properties that the admin and the API may set. None names a file or a library.
PLUGIN_PROPERTIES = (
    "CPU_DENORMALS_OPTIMIZATION",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE",
    "ENABLE_CPU_PINNING",
    "ENABLE_HYPER_THREADING",
    "EXECUTION_MODE_HINT",
    "GPU_QUEUE_PRIORITY",
    "GPU_QUEUE_THROTTLE",
    "INFERENCE_NUM_THREADS",
    "INFERENCE_PRECISION_HINT",
    "KV_CACHE_PRECISION",
    "MODEL_PRIORITY",
    "NPU_TURBO",
    "NUM_STREAMS",
    "PERFORMANCE_HINT",
    "PERFORMANCE_HINT_NUM_REQUESTS",
    "SCHEDULING_CORE_TYPE",
)
# OpenVINO GenAI's own property. "SDPA" asks for its plain pipeline, in a config file only.
ATTENTION_BACKEND = "ATTENTION_BACKEND"
TOOL_PARSERS = (
    *("hermes3", "llama3", "qwen3coder", "mistral", "devstral", "phi4", "gptoss", "gemma4"),
    *("lfm2", "onyx", "minicpm5", "smollm2", "none"),
)
REASONING_PARSERS = ("qwen3", "gptoss", "gemma4", "lfm2", "onyx", "minicpm5", "none")

_GRAPHS = (TENSOR, EMBEDDING, RERANK)
_ENCODERS = (EMBEDDING, RERANK, TEXT_CLASSIFIER)
_INT_MAX = 2**31 - 1
_declared: list[Setting] = []


def setting(default: T, section: Section, help: str, **details: Any) -> T:
    """Records a field's declaration, and returns its default. `Setting` lists the details."""
    _declared.append(Setting(section, help, **details))
    return default


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """All that decides how one version is loaded and run, in the order of the admin's form.

    Versions store this as JSON, so a new field needs a default that keeps the old behaviour.
    """

    # fmt: off
    kind: str = setting(
        "", Section.GENERAL,
        "What the model does. This decides which routes it answers.",
        choices=kinds.names, empty_label="Detect from the files", max_length=20,
    )

    context_length: int = setting(
        0, Section.TEXT,
        "The most tokens in a text, or in a prompt and its answer together. 0 uses the model's "
        "own limit.",
        kinds=(GENERATION, TEXT_TASK, *_ENCODERS), bounds=(0, 100_000_000),
    )
    truncate: bool = setting(
        False, Section.TEXT,
        "Cut texts that are too long for the model.",
        kinds=_ENCODERS,
    )
    pooling: str = setting(
        "", Section.TEXT,
        "How the vectors of a text's tokens are combined into one embedding.",
        kinds=(EMBEDDING,), choices=lambda: ("CLS", "MEAN", "LAST"),
        empty_label="The model's own", max_length=10,
    )
    normalize_embeddings: bool | None = setting(
        None, Section.TEXT,
        "Scale each embedding to length 1.",
        kinds=(EMBEDDING,),
    )
    chat_template: str = setting(
        "", Section.TEXT,
        "A Jinja template to use instead of the model's own.",
        kinds=(GENERATION,), multiline=True, max_length=100_000,
    )
    tool_parser: str = setting(
        "", Section.TEXT,
        "The format in which the model writes tool calls. Qwen's format is hermes3. none leaves "
        "the calls in the content.",
        kinds=(GENERATION,), choices=lambda: TOOL_PARSERS,
        empty_label="Detect from the template", max_length=20,
    )
    reasoning_parser: str = setting(
        "", Section.TEXT,
        "The format in which the model writes its reasoning. qwen3 is think tags. none leaves the "
        "reasoning in the content.",
        kinds=(GENERATION,), choices=lambda: REASONING_PARSERS,
        empty_label="Detect from the template", max_length=20,
    )
    max_tokens_limit: int = setting(
        0, Section.TEXT,
        "The most tokens that a request may ask for. With 0, only the context length limits them.",
        label="max_tokens limit", kinds=(GENERATION,), bounds=(0, _INT_MAX),
    )
    best_of_limit: int = setting(
        0, Section.TEXT,
        "The most beams that a request may ask for. 0 uses the server's own limit.",
        label="best_of limit", kinds=(GENERATION,), bounds=(0, _INT_MAX),
    )
    max_allowed_chunks: int = setting(
        0, Section.TEXT,
        "The most passages that a request's documents may be cut into (max_allowed_chunks). 0 "
        "uses the server's own limit.",
        label="max passages", kinds=(RERANK,), bounds=(0, _INT_MAX),
    )

    default_language: str = setting(
        "", Section.MEDIA,
        "The language of audio whose request names none, such as en. If empty, it is detected.",
        kinds=(TRANSCRIPTION,), max_length=10, db_default=True,
    )
    default_voice: str = setting(
        "", Section.MEDIA,
        "The voice for requests that name none, or one of OpenAI's. If empty, the model's first.",
        kinds=(SPEECH,), max_length=100, db_default=True,
    )
    detection_threshold: float = setting(
        0.0, Section.MEDIA,
        "The least score of an object, if a request gives none. 0 means 0.5 for DETR's family, "
        "and 0.25 for Ultralytics' models.",
        kinds=(DETECTOR,), bounds=(0, 1), db_default=True,
    )
    default_resolution: str = setting(
        "", Section.MEDIA,
        "The size for a request that gives none, such as 512x768. If empty, the model's own.",
        kinds=(IMAGE_GENERATION,), max_length=20, db_default=True,
        rule=lambda value: value and resolutions.parse_resolution(value),
    )
    max_resolution: str = setting(
        "2048x2048", Section.MEDIA,
        "The greatest width and height that a request may ask for.",
        kinds=(IMAGE_GENERATION,), max_length=20, db_default=True,
        rule=resolutions.parse_resolution,
    )
    resolution: str = setting(
        "", Section.MEDIA,
        "If set, the only sizes allowed, with spaces between. An NPU needs exactly one.",
        label="allowed sizes", kinds=(IMAGE_GENERATION,), max_length=200, db_default=True,
        rule=resolutions.parse_resolutions,
    )
    max_num_images_per_prompt: int = setting(
        10, Section.MEDIA,
        "The most images that a request may ask for (max_num_images_per_prompt).",
        label="max images", kinds=(IMAGE_GENERATION,), bounds=(1, 1000), db_default=True,
    )
    default_num_inference_steps: int = setting(
        0, Section.MEDIA,
        "The denoising steps of a request that gives none (default_num_inference_steps). 0 uses "
        "the model's own number.",
        label="default steps", kinds=(IMAGE_GENERATION,), bounds=(0, 1000), db_default=True,
    )
    max_num_inference_steps: int = setting(
        100, Section.MEDIA,
        "The most denoising steps that a request may ask for (max_num_inference_steps).",
        label="max steps", kinds=(IMAGE_GENERATION,), bounds=(1, 1000), db_default=True,
    )

    draft_model: str = setting(
        "", Section.SPECULATION,
        "The name of a much smaller language model with the same vocabulary. It guesses the next "
        "tokens of a greedy answer that runs alone, which then comes sooner.",
        kinds=(GENERATION,), max_length=1000, db_default=True,
    )
    draft_tokens: int = setting(
        2, Section.SPECULATION,
        "How many tokens the draft model guesses in a step. With 0, it is not loaded.",
        label="draft length", kinds=(GENERATION,), bounds=(0, 32), db_default=True,
    )
    draft_device: str = setting(
        "", Section.SPECULATION,
        "CPU, GPU or GPU.1. If empty, the draft model runs on this model's device.",
        kinds=(GENERATION,), max_length=100, db_default=True,
    )
    prompt_lookup: bool = setting(
        False, Section.SPECULATION,
        "Guess the next tokens by searching the text so far. This speeds up answers that copy "
        "from the prompt, and slows down other answers.",
        kinds=(GENERATION,),
    )
    num_assistant_tokens: int = setting(
        5, Section.SPECULATION,
        "The most tokens that prompt lookup guesses in a step (num_assistant_tokens).",
        label="tokens per guess", kinds=(GENERATION,), bounds=(1, 32),
    )
    max_ngram_size: int = setting(
        3, Section.SPECULATION,
        "Prompt lookup searches the earlier text for up to this many of the latest tokens "
        "(max_ngram_size).",
        label="tokens to match", kinds=(GENERATION,), bounds=(1, 32),
    )

    target_device: str = setting(
        "CPU", Section.DEVICE,
        "CPU, GPU, GPU.1, NPU, AUTO:GPU,CPU or HETERO:GPU,CPU.",
        label="device", file_type=str, max_length=100, rule=devices.check_target,
    )
    shape: Any = setting(
        None, Section.DEVICE,
        'Replaces the input\'s shape: (1,3,224,224), (-1,3,200:500,200:500), or {"name": '
        '"(1,128)"} for several inputs. -1 is any size.',
        kinds=_GRAPHS, file_type=str | dict[str, str],
        rule=lambda value: shapes.per_tensor(value, shapes.parse_shape),
    )
    batch_size: str = setting(
        "", Section.DEVICE,
        "Replaces the batch axis of each input that the shape setting leaves out: 8, 1:8, or -1 "
        "for any size. Use -1 to let a model exported for one row be batched.",
        kinds=_GRAPHS, file_type=int | str, max_length=30,
        rule=lambda value: value and shapes.parse_dimension(value),
    )
    layout: Any = setting(
        None, Section.DEVICE,
        'NHWC:NCHW lets clients send NHWC to an NCHW model. Write {"name": "NHWC:NCHW"} for '
        "several tensors.",
        kinds=_GRAPHS, file_type=str | dict[str, str],
        rule=lambda value: shapes.per_tensor(value, shapes.parse_layout),
    )
    nireq: int = setting(
        0, Section.DEVICE,
        "How many inferences run at once (nireq). 0 uses the number that the device recommends.",
        label="infer slots", kinds=_GRAPHS, file_type=int, bounds=(0, 256),
    )
    max_prompt_len: int = setting(
        0, Section.DEVICE,
        "The most tokens in a prompt on an NPU (max_prompt_len). 0 means 1,024.",
        label="NPU prompt limit", kinds=(GENERATION,), bounds=(0, 1_000_000),
    )
    plugin_config: Any = setting(
        {}, Section.DEVICE,
        'OpenVINO properties, such as {"PERFORMANCE_HINT": "THROUGHPUT"}.',
        file_type=dict[str, str | int | float | bool],
    )
    runtime: str = setting(
        "auto", Section.DEVICE,
        "What runs an ONNX file. auto uses OpenVINO, and ONNX Runtime on the CPU for a file that "
        "OpenVINO cannot run.",
        kinds=_GRAPHS, choices=lambda: ("auto", "openvino", "onnxruntime"), file_type=str,
        max_length=20, db_default=True,
    )
    isolation: str = setting(
        "auto", Section.DEVICE,
        "auto runs the model in a separate process if a request could crash it, hang it or exhaust "
        "memory. own always gives it a process of its own, and none keeps it in the server's.",
        kinds=_GRAPHS, choices=lambda: ("auto", "own", "none"), file_type=str, max_length=10,
        db_default=True,
    )
    allow_cache: bool = setting(
        True, Section.DEVICE,
        "Keep the compiled model on disk, so that it loads sooner (allow_cache).",
        label="compile cache", file_type=bool,
    )

    precision: str = setting(
        "", Section.PREPROCESSING,
        "uint8:fp32 lets clients send UINT8 to an FP32 input.",
        kinds=(TENSOR,), file_type=str, max_length=30, rule=preprocessing.parse_precision,
    )
    color_format: str = setting(
        "", Section.PREPROCESSING,
        "BGR:RGB lets clients send BGR to an RGB model. JPEG and PNG decode to BGR.",
        label="colour format", kinds=(TENSOR,), file_type=str, max_length=30,
        rule=preprocessing.parse_color_format,
    )
    mean: str = setting(
        "", Section.PREPROCESSING,
        "Subtracted from the input: one number, or one for each channel, as in "
        "[123.675,116.28,103.53].",
        kinds=(TENSOR,), file_type=PER_CHANNEL, max_length=100_000, rule=preprocessing.parse_mean,
    )
    scale: str = setting(
        "", Section.PREPROCESSING,
        "After the mean is subtracted, the input is divided by this: 255, or "
        "[58.395,57.12,57.375].",
        kinds=(TENSOR,), file_type=PER_CHANNEL, max_length=100_000, rule=preprocessing.parse_scale,
    )

    stateful: bool = setting(
        False, Section.SEQUENCES,
        "Keep the model's state between the requests of a sequence.",
        kinds=(TENSOR,), file_type=bool,
    )
    low_latency_transformation: bool = setting(
        False, Section.SEQUENCES,
        "Turn the hidden inputs of an LSTM or a loop into state that the server keeps.",
        kinds=(TENSOR,), file_type=bool,
    )
    max_sequence_number: int = setting(
        500, Section.SEQUENCES,
        "A request that would open more sequences than this gets 503 (max_sequence_number).",
        label="max open sequences", kinds=(TENSOR,), file_type=int, bounds=(1, _INT_MAX),
    )
    idle_sequence_cleanup: bool = setting(
        True, Section.SEQUENCES,
        "Drop a sequence that gets no request between two clean-ups, which are five minutes "
        "apart by default.",
        label="drop idle sequences", kinds=(TENSOR,), file_type=bool,
    )

    dynamic_batching: bool = setting(
        True, Section.BATCHING,
        "Run waiting requests as one batch, if the check finds that rows do not affect each other.",
        kinds=_GRAPHS,
    )
    max_batch_size: int = setting(
        32, Section.BATCHING,
        "The most rows to join into one batch.",
        kinds=_GRAPHS, bounds=(1, 65_536),
    )
    batch_wait_ms: float = setting(
        0.0, Section.BATCHING,
        "How long a request may wait for others to join its batch. 0 never waits.",
        label="batch wait (ms)", kinds=_GRAPHS, bounds=(0, 10_000),
    )
    max_num_seqs: int = setting(
        256, Section.BATCHING,
        "How many answers are generated at once (max_num_seqs). Further requests wait.",
        label="max sequences", kinds=(GENERATION,), bounds=(1, 4096),
    )
    max_num_batched_tokens: int = setting(
        256, Section.BATCHING,
        "A higher number reads long prompts faster, and a lower one keeps running streams "
        "smoother (max_num_batched_tokens).",
        label="tokens per step", kinds=(GENERATION,), bounds=(1, 1_000_000),
    )
    cache_size: int = setting(
        0, Section.BATCHING,
        "0 lets the cache grow as needed.",
        label="KV cache (GB)", kinds=(GENERATION,), bounds=(0, 4096),
    )
    enable_prefix_caching: bool = setting(
        True, Section.BATCHING,
        "Reuse the work done on a prompt's beginning, as in a chat's earlier turns.",
        label="prefix caching", kinds=(GENERATION,),
    )
    max_queue_size: int = setting(
        512, Section.BATCHING,
        "How many requests may wait for a slot. Further requests get 429.",
        for_pipelines=True, bounds=(1, 1_000_000),
    )
    timeout_seconds: float = setting(
        60.0, Section.BATCHING,
        "A request that has waited and run for this long gets 504. For a model that generates, "
        "only the wait for a slot counts.",
        label="timeout (s)", for_pipelines=True, bounds=(0.001, 86_400),
    )
    # fmt: on

    @property
    def draft_folder(self) -> str:
        """A graph or a flag gives the draft model as an absolute path, which no name can be."""
        return self.draft_model if self.draft_model.startswith("/") else ""


DEFAULTS = Settings()
FIELDS = Settings.__struct_fields__
DECLARATIONS = dict(zip(FIELDS, _declared, strict=True))


def ceilings(*names: str) -> dict[str, int]:
    """The highest value allowed for each of these settings that has bounds."""
    return {name: int(bounds[1]) for name in names if (bounds := DECLARATIONS[name].bounds)}


def check_storable(value: object) -> None:
    # Encoding also raises for a lone surrogate, which no reply could carry.
    if b"\\u0000" in msgspec.json.encode(value).replace(b"\\\\", b""):
        raise ValueError("It holds a NUL character, which PostgreSQL cannot store.")
