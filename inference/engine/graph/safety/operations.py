"""OpenVINO's operations, grouped by how an output's elements follow from the inputs.

In each table, an operation has the input ports that carry data. Its other ports give sizes, axes
or positions. An operation that is in no table is assumed to be able to do anything.
"""

from collections.abc import Container

Ports = Container[int]
ALL: Ports = range(1 << 30)


def _table(ports: Ports, names: str) -> dict[str, Ports]:
    return dict.fromkeys(names.split(), ports)


# These kill the process if an integer is divided by zero.
DIVIDING = frozenset({"Divide", "FloorMod", "Mod"})

# Each element comes from the elements at the same position, after broadcasting.
ELEMENTWISE = _table(
    ALL,
    """
    Abs Acos Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseLeftShift BitwiseNot BitwiseOr
    BitwiseRightShift BitwiseXor Ceiling Clamp Convert ConvertPromoteTypes Cos Cosh Divide Elu
    Equal Erf Exp FakeConvert FakeQuantize Floor FloorMod Gelu Greater GreaterEqual HSigmoid HSwish
    HardSigmoid Identity IsFinite IsInf IsNaN Less LessEqual Log LogicalAnd LogicalNot LogicalOr
    LogicalXor Maximum Minimum Mish Mod Multiply Negative NotEqual Power Relu Result Round Select
    Selu Sigmoid Sign Sin Sinh SoftPlus SoftSign Sqrt SquaredDifference Subtract Swish Tan Tanh Xor
    """,
) | _table({0}, "BatchNormInference ConvertLike PRelu")

# The elements keep their order in memory.
RESHAPING = _table({0}, "Reshape Squeeze Unsqueeze")

# Each element is a copy of one element of the data.
MOVING = (
    _table(ALL, "Concat")
    | _table({0, 3}, "Pad")
    | _table(
        {0},
        """
        BatchToSpace Broadcast DepthToSpace ExtractImagePatches Gather GatherElements GatherND
        Reverse Roll ShuffleChannels Slice SpaceToBatch SpaceToDepth Split StridedSlice Tile
        Transpose VariadicSplit
        """,
    )
)

# Port 1 holds indices into port 0, which the CPU plugin does not check.
UNCHECKED_READS = frozenset({"GatherElements", "GatherND"})

# Port 1 holds indices into port 0, and port 2 holds the values to write there.
SCATTERING = _table({0, 2}, "ScatterElementsUpdate ScatterNDUpdate ScatterUpdate")

# Port 1 lists the axes along which elements are combined.
REDUCING = _table(
    {0},
    """
    ReduceL1 ReduceL2 ReduceLogicalAnd ReduceLogicalOr ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum
    """,
)

# Elements are combined along some axes, which the output keeps.
ALONG_AXES = _table({0}, "CumSum LRN LogSoftmax MVN NormalizeL2 Softmax")

# By their definition, these treat each item along axis 0 by itself.
PER_ITEM = (
    _table(
        {0},
        """
        AdaptiveAvgPool AdaptiveMaxPool AvgPool Convolution ConvolutionBackpropData GRN
        GroupConvolution GroupConvolutionBackpropData GroupNormalization I420toBGR I420toRGB
        MaxPool NV12toBGR NV12toRGB
        """,
    )
    | _table({0, 1}, "GRUCell GRUSequence RNNCell RNNSequence")
    | _table({0, 1, 2}, "LSTMCell LSTMSequence")
)

# With these, neither the memory that is touched nor the time taken depends on the data's values.
VALUE_INDEPENDENT = (
    ELEMENTWISE
    | RESHAPING
    | MOVING
    | REDUCING
    | ALONG_AXES
    | PER_ITEM
    | _table(ALL, "Assign MatMul Parameter ReadValue ScaledDotProductAttention ShapeOf")
    | _table({0}, "Interpolate")
    | _table((), "Range")
)

# An axis out of range can make these crash or corrupt memory. Each has the port that lists its
# axes, and how many of the data's last axes cannot be listed.
LISTING_AXES = {"Roll": (2, 0), "Slice": (4, 0), "RDFT": (1, 0)} | dict.fromkeys(
    ("DFT", "IDFT", "IRDFT"), (1, 1)
)

# For each operation that writes where it is told to, the ports that tell it.
WRITING_BY_INDEX = (
    dict.fromkeys(SCATTERING, frozenset({1}))
    | {name: frozenset({port}) for name, (port, _) in LISTING_AXES.items()}
    | {"EmbeddingSegmentsSum": frozenset({2}), "SegmentMax": frozenset({1})}
    | {"SliceScatter": frozenset({2, 3, 4}), "SparseFillEmptyRows": frozenset({2})}
)
