"""A simulated table of OpenCL launches, in LLMPerf's columns."""

import csv
import io
from random import Random

from cyclebook.demo.gpus import Gpu

_SOURCE = """kernel void A(global float* values, global float* totals) {{
  int item = get_global_id(0);
  float total = values[item];
  for (int step = 0; step < {steps}; ++step) {{
    total = total * 0.75f + 2.5f;
  }}
  totals[item] = total;
}}"""
_ARGUMENT = "Argument at position {} is `{}`, which is global buffer of type `float` with size `{}`"


def launches(gpu: Gpu, random: Random) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["code", "gsize", "lsize", "execution_time", "input_sizes"])
    for steps in (8, 60, 150, 400, 900):
        for block in (32, 128, 512):
            for threads in (2**15, 2**18, 2**20, 2**22):
                seconds = gpu.seconds(2 * steps * threads, 8 * threads, efficiency=block / (block + 24))
                buffers = [_ARGUMENT.format(*named, threads) for named in enumerate(("values", "totals"))]
                nanoseconds = round(gpu.observe(seconds, random) * 1e9, 1)
                table.writerow([_SOURCE.format(steps=steps), threads, block, nanoseconds, "\n".join(buffers)])
    return text.getvalue()
