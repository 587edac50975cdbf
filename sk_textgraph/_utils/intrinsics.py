"""Vector instructions that numba lacks, in LLVM, each beside the NumPy code that it stands for.

With plain loops for the solver's step, the linear model fits R52 30% slower, and MR 15% slower.
"""

from typing import Any

import numpy as np

from sk_textgraph._utils.compiled import NO_ALLOCATION, before_compiling

LANES = 8  # numbers in a SIMD vector
TILE = LANES  # rows and columns of a matrix product that are held in registers at once
CACHE_LINE = 16  # in numbers


def add_product(
    out: np.ndarray, i: int, scale: float, a: np.ndarray, j: int, b: np.ndarray, k: int
) -> None:
    """Add ``scale * a * b`` to ``out``, from a flat index in each. The arrays are float32."""
    out.flat[i : i + LANES] += scale * (a.flat[j : j + LANES] * b.flat[k : k + LANES])


def prefetch(array: np.ndarray, i: int) -> None:
    """Start to fetch the number at a flat index, which will be needed soon."""


@before_compiling
def _define_product_and_prefetch() -> None:
    import numba
    from llvmlite import ir
    from numba.extending import intrinsic, overload

    @intrinsic
    def _as_vectors(
        typer: Any, out: Any, i: Any, scale: Any, a: Any, j: Any, b: Any, k: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            vector = ir.VectorType(ir.FloatType(), LANES)

            def address(n: int) -> Any:
                """Point into argument ``n``, at the index that the next argument gives."""
                data = context.make_array(signature.args[n])(context, builder, args[n]).data
                return builder.bitcast(builder.gep(data, [args[n + 1]]), vector.as_pointer())

            total, left, right = (builder.load(address(n), align=4) for n in (0, 3, 5))
            factor = ir.Constant(vector, None)
            for lane in range(LANES):
                factor = builder.insert_element(factor, args[2], ir.IntType(32)(lane))
            product = builder.fmul(factor, builder.fmul(left, right))
            builder.store(builder.fadd(total, product), address(0), align=4)

        return numba.void(out, numba.int64, numba.float32, a, numba.int64, b, numba.int64), generate

    @intrinsic
    def _as_hint(typer: Any, array: Any, i: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            data = context.make_array(signature.args[0])(context, builder, args[0]).data
            address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
            # For reading, into every level of the cache, as data.
            options = [ir.IntType(32)(option) for option in (0, 3, 1)]
            kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
            hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
            builder.call(hint, [address, *options])

        return numba.void(array, numba.int64), generate

    @overload(add_product, strict=False, inline="always")
    def _in_compiled_code(*types: Any) -> Any:
        return lambda out, i, scale, a, j, b, k: _as_vectors(out, i, scale, a, j, b, k)

    @overload(prefetch, strict=False, inline="always")
    def _prefetch_in_compiled_code(*types: Any) -> Any:
        return lambda array, i: _as_hint(array, i)


def dense_layer(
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
def _define_dense_layer() -> None:
    import numba
    from llvmlite import ir
    from numba.extending import intrinsic, overload

    @overload(dense_layer, strict=False, jit_options=NO_ALLOCATION)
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
