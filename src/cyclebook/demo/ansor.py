"""Simulated TVM auto_scheduler logs. A schedule is fast when its block and its tile are near a best size."""

import json
import math
from datetime import datetime
from random import Random
from typing import Any, NamedTuple

from cyclebook.demo.gpus import Gpu

IMPOSSIBLE_FLOP_PER_S = 36e12
# TVM names a task from a model by a hash of its operators.
_CONVOLUTION = "c0417d5e9b3a48f6a1d27e60b58c93f4"
_TRIALS_FOR_EACH_TASK = 3
_FAILED_COST = 1e10
_INVALID_SCHEDULE, _DEVICE_ERROR, _TIMEOUT = 1, 4, 7


class _Target(NamedTuple):
    text: str
    hardware: list[int]
    host: str
    most_threads: int
    best_threads: int


class _Task(NamedTuple):
    key: list[Any]
    rows: int
    columns: int
    inner: int

    @property
    def flop(self) -> int:
        return 2 * self.rows * self.columns * self.inner

    @property
    def traffic(self) -> int:
        return 4 * (self.rows * self.inner + self.inner * self.columns + self.rows * self.columns)


_CUDA = _Target(
    "cuda -keys=cuda,gpu -arch=sm_70 -max_num_threads=1024 -thread_warp_size=32",
    [-1, 16, 64, 49152, 2147483647, 1024, 8, 32],
    "llvm -keys=cpu",
    most_threads=1024,
    best_threads=128,
)
_MALI = _Target(
    "opencl -keys=mali,opencl,gpu -device=mali -max_num_threads=512 -thread_warp_size=1",
    [-1, 16, 64, 32768, 32768, 512, 1, 1],
    "llvm -keys=cpu -mtriple=aarch64-linux-android",
    most_threads=512,
    best_threads=64,
)


def matmul_trials(gpu: Gpu, random: Random, start: datetime) -> str:
    tasks = [
        _Task(["matmul", rows, inner, columns, "float32"], rows, columns, inner)
        for rows in (256, 1024, 2048)
        for columns, inner in ((512, 512), (1024, 768), (3072, 1024))
    ]
    return _log(_tune(tasks, _CUDA, gpu, random), start)


def convolution_trials(gpu: Gpu, random: Random, start: datetime, with_impossible_time: bool) -> str:
    tasks = [
        _Task(
            [_CONVOLUTION, [1, side, side, inner], [1, 1, inner, columns], [1, side, side, columns]],
            side * side,
            columns,
            inner,
        )
        for side in (80, 160, 320)
        for columns, inner in ((32, 16), (64, 96), (192, 48))
    ]
    trials = _tune(tasks, _MALI, gpu, random)
    if with_impossible_time:
        # The largest convolution returns at once without doing its work, and the tuner believes it.
        costs = _repeats(tasks[-1].flop / IMPOSSIBLE_FLOP_PER_S, gpu, random)
        trials[-1]["r"][:2] = [costs, 0]
    return _log(trials, start)


def _tune(tasks: list[_Task], target: _Target, gpu: Gpu, random: Random) -> list[dict[str, Any]]:
    return [_trial(task, target, gpu, random) for task in tasks for _ in range(_TRIALS_FOR_EACH_TASK)]


def _trial(task: _Task, target: _Target, gpu: Gpu, random: Random) -> dict[str, Any]:
    row_threads, column_threads = random.choice((2, 4, 8, 16, 32, 64)), random.choice((4, 8, 16, 32))
    row_tile, column_tile = random.choice((1, 2, 4, 8)), 1 if column_threads > 8 else random.choice((2, 4))
    inner_tile, unroll = random.choice((2, 4, 8, 16)), random.choice((0, 16, 64, 512))
    steps = [
        ["CHW", 2, "local"],
        ["SP", 2, 0, task.rows, [1, row_threads, row_tile, 1], 1],
        ["SP", 2, 5, task.columns, [1, column_threads, column_tile, 1], 1],
        ["SP", 2, 10, task.inner, [inner_tile, 1], 1],
        ["RE", 2, [0, 5, 1, 6, 2, 7, 10, 11, 3, 8, 12, 4, 9]],
        ["FSP", 3, 0, 1, 3],
        ["FSP", 3, 4, 2, 3],
        ["RE", 3, [0, 4, 1, 5, 2, 6, 3, 7]],
        ["CA", 2, 3, 5],
        ["FU", 3, [0, 1]],
        ["AN", 3, 0, 5],
        ["FU", 3, [1, 2]],
        ["AN", 3, 1, 4],
        ["FU", 3, [2, 3]],
        ["AN", 3, 2, 6],
        ["PR", 2, 0, f"auto_unroll_max_step${unroll}"],
    ]
    threads = row_threads * column_threads
    efficiency = (
        _efficiency(threads, target.best_threads)
        * _efficiency(row_tile * column_tile, 8)
        * _efficiency(inner_tile, 8)
        * (0.9 if unroll else 0.7)
    )
    error = 0
    if threads > target.most_threads:
        error = _INVALID_SCHEDULE
    elif random.random() < 0.05:
        error = random.choice((_DEVICE_ERROR, _TIMEOUT))
    seconds = gpu.seconds(task.flop, task.traffic, efficiency)
    costs = [_FAILED_COST] if error else _repeats(seconds, gpu, random)
    return {
        "i": [[json.dumps(task.key), target.text, target.hardware, target.host, 0, []], [[], steps]],
        "r": [costs, error, round(random.uniform(1.5, 6), 5)],
        "v": "v0.6",
    }


def _efficiency(size: int, best: int) -> float:
    return 1 / (1 + 0.12 * math.log2(size / best) ** 2)


def _repeats(seconds: float, gpu: Gpu, random: Random) -> list[float]:
    return [float(f"{gpu.observe(seconds, random):.6g}") for _ in range(3)]


def _log(trials: list[dict[str, Any]], start: datetime) -> str:
    return "".join(
        json.dumps(trial | {"r": [*trial["r"], int(start.timestamp()) + 7 * number]}) + "\n"
        for number, trial in enumerate(trials)
    )
