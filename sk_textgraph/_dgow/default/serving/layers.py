"""``ArrayNetwork.corrections`` in one kernel, which tests hold to it.

It takes about half of NumPy's time. Its sums run in one order, so a walk's result is the same
in any batch, and the interpreter gets the very same.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._base.batches import GAP
from sk_textgraph._dgow.default.arrays.network import N_TAPS, ArrayNetwork, StepRows
from sk_textgraph._linear.serving.rows import Run
from sk_textgraph._utils.compiled import before_compiling, compiled_exactly

TILE = 8  # rows and columns of a product that are held in registers at once


class Layers(NamedTuple):
    """A network's weights, with zeros that bring each layer's width to whole tiles."""

    projection: np.ndarray
    words: np.ndarray  # after a row of zeros, for the blank steps
    taps: np.ndarray
    tap_bias: np.ndarray  # (n_layers, 1, width)
    gates: np.ndarray
    gate_bias: np.ndarray  # (1, n_values)
    n_values: int
    bound: float

    @classmethod
    def of(cls, network: ArrayNetwork) -> "Layers":
        n_layers, width = network.tap_bias.shape
        more = (0, -width % TILE)
        more_values = (0, -len(network.gate_bias) % TILE)
        taps = network.taps.reshape(n_layers, N_TAPS, width, width)
        taps = np.pad(taps, [(0, 0), (0, 0), more, more])
        return cls(
            projection=np.pad(network.projection, [(0, 0), more]),
            words=np.pad(network.words, [(1, 0), more]),
            taps=taps.reshape(n_layers, N_TAPS * taps.shape[2], taps.shape[2]),
            tap_bias=np.pad(network.tap_bias[:, None], [(0, 0), (0, 0), more]),
            gates=np.pad(network.gates, [more, more_values]),
            gate_bias=np.pad(network.gate_bias[None], [(0, 0), more_values]),
            n_values=len(network.gate_bias),
            bound=network.bound,
        )

    def corrections(self, steps: StepRows, run: Run) -> np.ndarray:
        """``steps`` must end in enough blank rows to make whole tiles."""
        n_rows = len(steps.words)
        width, n_gates = self.gates.shape
        corrections = np.empty(len(steps.offsets) - 1)
        run(_correct)(
            self,
            steps.features.ravel(),
            steps.words,
            steps.offsets,
            np.zeros(n_rows, np.int32),
            np.empty((n_rows + 2 * GAP) * width, np.float32),
            np.empty(n_rows * max(width, n_gates), np.float32),
            corrections,
        )
        return corrections


@compiled_exactly
def _correct(
    layers: Layers,
    features: np.ndarray,
    words: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    padded: np.ndarray,
    output: np.ndarray,
    corrections: np.ndarray,
) -> None:
    """The matrices are flat. ``padded`` holds the steps' vectors, with blank rows at each end."""
    projection, vectors, taps, tap_bias, gates, gate_bias, n_values, bound = layers
    n_features, width = projection.shape
    x = padded[GAP * width : -GAP * width]
    for i in range(GAP * width):
        padded[i] = padded[-1 - i] = 0
    for walk in range(len(corrections)):
        for row in range(offsets[walk], offsets[walk + 1] - GAP):
            rows[row] = words[row] + 1
    _layer(x, features, n_features, projection, vectors, rows, np.float32(0))

    for row in range(len(rows)):
        rows[row] = 0  # a bias is a table of one row
    for depth in range(len(taps)):
        _layer(output, padded, width, taps[depth], tap_bias[depth], rows, np.float32(0))
        for i in range(len(x)):
            x[i] += output[i]
        for walk in range(len(corrections)):  # so that no walk reads another
            for i in range((offsets[walk + 1] - GAP) * width, offsets[walk + 1] * width):
                x[i] = 0

    _layer(output, x, width, gates, gate_bias, rows, np.float32(-np.inf))
    for walk in range(len(corrections)):
        length = offsets[walk + 1] - offsets[walk] - GAP
        total = 0.0
        for row in range(offsets[walk], offsets[walk] + length):
            term = np.float32(0)
            for i in range(n_values):
                gate = output[np.uint64(row * gates.shape[1] + i)]
                term += gate * features[np.uint64(row * n_features + i)]
            total += np.float64(term)
        result = total / math.sqrt(np.float64(length)) if length else 0.0
        corrections[walk] = bound * math.tanh(result / bound)


def _layer(
    out: np.ndarray,
    x: np.ndarray,
    stride: int,
    weights: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    floor: np.float32,
) -> None:
    """Write ``maximum(table[rows] + inputs @ weights, floor)``.

    Row ``i`` of the inputs starts at ``x[i * stride]``. A convolution's rows overlap.
    """
    totals = table[rows]
    for k, weight in enumerate(weights):
        totals += x[k : k + len(rows) * stride : stride, None] * weight
    out[: totals.size] = np.maximum(totals, floor).ravel()


@before_compiling
def _define_layer() -> None:
    import numba
    from llvmlite import ir
    from numba.extending import intrinsic, overload

    @overload(_layer, strict=False, jit_options={"_nrt": False})
    def in_compiled_code(*types: Any) -> Any:
        def by_tiles(*args: Any) -> None:
            weights, rows = args[3], args[5]
            for row in range(0, len(rows), TILE):
                for column in range(0, weights.shape[1], TILE):
                    one_tile(args, row, column, len(weights), weights.shape[1])

        return by_tiles

    @intrinsic
    def one_tile(typer: Any, args: Any, row: Any, column: Any, depth: Any, width: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            packed, row, column, depth, width = values
            vector = ir.VectorType(ir.FloatType(), TILE)
            stride, floor = (builder.extract_value(packed, n) for n in (2, 6))
            out, x, weights, table, rows = (
                context.make_array(args[n])(context, builder, builder.extract_value(packed, n)).data
                for n in (0, 1, 3, 4, 5)
            )

            def in_row(matrix: Any, index: Any) -> Any:
                """Point at the tile's columns."""
                start = builder.gep(matrix, [builder.add(builder.mul(index, width), column)])
                return builder.bitcast(start, vector.as_pointer())

            def spread(number: Any) -> Any:
                first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
                zeros = ir.VectorType(ir.IntType(32), TILE)(None)
                return builder.shuffle_vector(first, first, zeros)

            tile_rows = [builder.add(row, row.type(i)) for i in range(TILE)]
            inputs = [builder.gep(x, [builder.mul(each, stride)]) for each in tile_rows]
            picked = [builder.load(builder.gep(rows, [each])) for each in tile_rows]
            in_table = [in_row(table, builder.sext(each, row.type)) for each in picked]
            starts = [builder.load(each, align=4) for each in in_table]

            # The loop over the weights' rows, with a vector of totals for each row of the tile.
            before = builder.block
            loop, after = builder.append_basic_block(), builder.append_basic_block()
            builder.branch(loop)
            builder.position_at_end(loop)
            k = builder.phi(row.type)
            carried = [builder.phi(vector) for _ in range(TILE)]
            weight = builder.load(in_row(weights, k), align=4)
            totals = []
            for total, start, numbers in zip(carried, starts, inputs, strict=True):
                product = builder.fmul(spread(builder.load(builder.gep(numbers, [k]))), weight)
                totals.append(builder.fadd(total, product))
                total.add_incoming(start, before)
                total.add_incoming(totals[-1], loop)
            next_k = builder.add(k, k.type(1))
            k.add_incoming(k.type(0), before)
            k.add_incoming(next_k, loop)
            builder.cbranch(builder.icmp_signed("<", next_k, depth), loop, after)

            builder.position_at_end(after)
            floors = spread(floor)
            for each, total in zip(tile_rows, totals, strict=True):
                larger = builder.select(builder.fcmp_ordered(">", total, floors), total, floors)
                builder.store(larger, in_row(out, each), align=4)

        return numba.void(args, *[numba.int64] * 4), generate
