"""How functions are compiled, and how they reach an entity's arrays."""

import inspect
import sys
import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it goes without numba's reference counting.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_numba: Any = numba
_register: Any = register_jitable
_intrinsic: Any = intrinsic
_sources = {__name__, "worker.detect.layout", "worker.detect.tuning", "worker.detect.pca"}


def step(function: Function) -> Function:
    """Let compiled code call this function. It remains plain Python for other callers."""
    _sources.add(function.__module__)
    return cast(Function, _register(forceinline=True, **_OPTIONS)(function))


def summing_step(function: Function) -> Function:
    """A step whose sums may be taken in any fixed order, and so in vector registers."""
    _sources.add(function.__module__)
    register = _register(forceinline=True, fastmath={"reassoc", "contract"}, **_OPTIONS)
    return cast(Function, register(function))


def entry_point(function: Function) -> Function:
    """Compile on first use, and cache on disk where that is possible."""
    # numba notices changes to this function's own file only, so the others go into its name.
    sources = "".join(inspect.getsource(sys.modules[name]) for name in sorted(_sources))
    function.__qualname__ += f"_{zlib.crc32(sources.encode()):08x}"
    try:
        return cast(Function, _numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache directory is writable.
        return cast(Function, _numba.njit(nogil=True, **_OPTIONS)(function))


def _array_at(element: Any) -> Any:
    """Like numba.carray, which cannot be used without reference counting."""

    def define(_typing: Any, address: Any, shape: Any) -> Any:
        kind = _numba.types.Array(element, len(shape), "C")

        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            array = context.make_array(kind)(context, builder)
            sizes = _numba.core.cgutils.unpack_tuple(builder, arguments[1])
            strides = [context.get_constant(_numba.intp, element.bitwidth // 8)]
            for size in reversed(sizes[1:]):
                strides.insert(0, builder.mul(strides[0], size))
            data = builder.inttoptr(arguments[0], array.data.type)
            context.populate_array(
                array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return kind(address, shape), emit

    return _intrinsic(define)


def _define_prefetch(_typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        ir = _numba.core.cgutils.ir
        pointer, option = ir.PointerType(ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, option, option, option])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_close, data = option(0), option(2), option(1)
        builder.call(call, [builder.inttoptr(arguments[0], pointer), for_reading, keep_close, data])
        return context.get_dummy_value()

    return _numba.void(address), emit


# Asks the processor to start loading the memory at an address. Any address is harmless.
prefetch = _intrinsic(_define_prefetch)

# In compiled code, `floats_at(address, shape)` is the array that lives at that address.
floats_at = _array_at(_numba.float64)
integers_at = _array_at(_numba.int64)
