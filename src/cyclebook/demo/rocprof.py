"""A simulated rocprof v1 dispatch CSV: a small application's kernels and an arithmetic-intensity sweep."""

import math
from collections.abc import Iterator, Mapping
from random import Random
from typing import NamedTuple

from cyclebook.demo.gpus import Gpu

_REPEATS = 3
_HEADER = (
    "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,"
    "wave_size,sig,obj,DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs"
)


class _Launch(NamedTuple):
    name: str
    threads: int
    flop_per_thread: float
    bytes_per_thread: float
    registers: int = 24
    shared_bytes: int = 0
    # Shared by all of a run's repeats, so that their median does not remove it.
    run_noise: float = 0.0


def _application() -> Iterator[_Launch]:
    yield _Launch("scatter_add_atomic(int const*, float*, int) [clone .kd]", 2**22, 1, 40, run_noise=0.11)
    for threads in (size * 2**16 for size in (1, 3, 6, 12, 20, 32, 56, 96)):
        yield _Launch("__amd_rocclr_copyBuffer.kd", threads, 0, 16, registers=8)
        yield _Launch(
            "void farm::layer_norm_forward<float, 4>(float const*, float const*, float*, int, float)"
            " [clone .kd]",
            threads,
            40,
            144,
            registers=36,
            shared_bytes=1024,
        )
        yield _Launch(
            "void farm::detail::elementwise<4, farm::ops::Compose<farm::ops::AddBias<float>, "
            "farm::ops::Gelu<float, (farm::Approximation)1> >, farm::Array<char*, 3> >(int, "
            "farm::ops::Compose<farm::ops::AddBias<float>, farm::ops::Gelu<float, (farm::Approximation)1> >, "
            "farm::Array<char*, 3>) [clone .kd]",
            threads,
            90,
            48,
        )
        yield _Launch("stencil_7pt(double const*, double*, int, int, int) [clone .kd]", threads, 13, 28)
        for tile in (32, 64, 128):
            yield _Launch(
                f"void farm::gemm::tiled<farm::gemm::Tile<{tile}, {tile}, 16>, farm::layout::RowMajor, "
                "farm::layout::ColumnMajor, farm::epilogue::Scale<float> >(farm::gemm::Problem<float>, "
                "farm::epilogue::Scale<float>::Params) [clone .kd]",
                threads // 16,
                tile * tile * 4,
                tile * 8,
                registers=32 + tile,
                shared_bytes=tile * 128,
            )


def _sweep() -> Iterator[_Launch]:
    """Named as mixbench names its kernels, which says how much work each does."""
    for kind, size, cost in (("float", 4, 1), ("double", 8, 2), ("int", 4, 4)):
        for steps in (0, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256):
            name = f"void benchmark_func<{kind}, 256, 8u, {steps}u>({kind}, {kind}*) [clone .kd]"
            yield _Launch(name, 2**21, 16 * steps * cost, 8 * size, registers=12 + 2 * size)


def dispatches(gpu: Gpu, random: Random, slowdowns: Mapping[str, float]) -> str:
    """`slowdowns` multiplies the time of each kernel whose name contains its key."""
    lines = [_HEADER]
    process, clock_ns = random.randrange(10_000, 900_000), random.randrange(10**13, 10**14)
    for number, launch in enumerate([*_application(), *_sweep()]):
        seconds = gpu.seconds(
            launch.threads * launch.flop_per_thread, launch.threads * launch.bytes_per_thread
        )
        seconds *= random.lognormvariate(0, launch.run_noise)
        seconds *= math.prod(factor for name, factor in slowdowns.items() if name in launch.name)
        for _ in range(_REPEATS):
            index = len(lines) - 1
            begin = clock_ns + random.randrange(9_000, 20_000)
            end = begin + round(gpu.observe(seconds, random) * 1e9)
            complete = end + random.randrange(4_000, 12_000)
            lines.append(
                f'{index},"{launch.name}",0,0,{2 * index},{process},{process},{launch.threads},256,'
                f"{launch.shared_bytes},0,{launch.registers},0,32,64,0x0,{0x7F21C0A00000 + 64 * number:#x},"
                f"{clock_ns},{begin},{end},{complete},{end - begin}"
            )
            clock_ns = complete + random.randrange(20_000, 60_000)
    return "\n".join(lines) + "\n"
