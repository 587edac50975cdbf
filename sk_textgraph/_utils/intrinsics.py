"""Instructions that numba lacks: a prefetch, and the solver's step for eight classes at once.

With plain loops for that step, ``LinearDGoWClassifier`` fits R52 30% slower, and MR 15% slower.
"""

from typing import Any

import numpy as np

from sk_textgraph._utils.compiled import before_compiling

LANES = 8
CACHE_LINE = 16  # in numbers


def add_product(
    out: np.ndarray, i: int, scale: float, a: np.ndarray, j: int, b: np.ndarray, k: int
) -> None:
    """Add ``scale * a * b`` to ``out``, from a flat index in each. The arrays are float32."""
    out.flat[i : i + LANES] += scale * (a.flat[j : j + LANES] * b.flat[k : k + LANES])


def prefetch(array: np.ndarray, i: int) -> None:
    """Start to fetch the number at a flat index, which will be needed soon."""


@before_compiling
def _define_them() -> None:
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
