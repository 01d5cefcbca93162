"""Saves models of simulated rows, and their answers, for later releases to be tested against.

Run it with a release installed: `python make.py FOLDER`. Never make an existing folder again.
"""

import json
import lzma
import sys
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pyarrow as pa

import cyclebook
from cyclebook.demo import ansor, gpus, ipu, opencl, rocprof
from cyclebook.features import features_of
from cyclebook.models import learners
from cyclebook.tables import KNOWN_BEFORE_A_RUN

START = datetime(2026, 3, 1, tzinfo=UTC)
COLUMNS = [*KNOWN_BEFORE_A_RUN, "status", "duration_s"]


def read(*texts):
    with TemporaryDirectory() as folder:
        for text in texts:
            Path(folder, "log").write_text(text)
            yield from cyclebook.read(Path(folder, "log"), device="card").select(COLUMNS).to_pylist()


def row(tool, kernel, workload, config, seconds):
    texts = (json.dumps(workload), json.dumps(config), "{}")
    return dict(zip(COLUMNS, (tool, "card", kernel, kernel, *texts, "ok", seconds), strict=True))


def stencil():
    for x, y, tile in product((16, 24, 32, 64, 128), (1, 2, 4, 8), (1, 2, 3)):
        config = {"block_size_x": x, "block_size_y": y, "tile_size_y": tile, "TILE_M": x, "TILE_N": tile}
        config |= {"layout": "rows" if y < 8 else "columns"}
        yield row("kernel_tuner", "stencil", {"problem_size": [900, 700]}, config, 1e-3 * (tile / x + y / 40))


def dense():
    for m, n in product((8, 32, 100, 256), (64, 500, 1024)):
        args = [["TENSOR", [m, 512], "float32"], ["TENSOR", [n, 512], "float32"], None, "float32"]
        yield row("autotvm", "dense.mali", {"args": args}, {"tile": [m // 4, 4]}, 1e-5 + m * n * 1e-8)


def strided_copies():
    for rows, size in product((1, 5, 7, 13), (8, 40, 96)):
        pattern = {"pattern": {"rows": rows, "row_bytes": size}}
        yield row("ipu-stack", "copy_strided", pattern, {}, 1e-7 + -(-rows // 6) * size * 1e-9)


def cases(random):
    """Rows, and the learner that they are given to, so that every learner is saved."""
    matmuls = [ansor.matmul_trials(gpus.V100, random, START) for _ in range(2)]
    convolutions = [ansor.convolution_trials(gpus.PHONE, random, START, False) for _ in range(2)]
    tiles = [ipu.kernel_measurements(random, "b1"), ipu.layout_sweep(random)]
    yield read(*matmuls), learners.RankingTrees
    yield read(*convolutions), learners.PowerLaw
    yield [*read(*tiles), *strided_copies()], learners.PowerLaw
    yield read(opencl.launches(gpus.MI100, random)), learners.Trees
    yield read(rocprof.dispatches(gpus.MI210, random, {})), learners.Formula
    yield stencil(), learners.GaussianProcess
    yield dense(), learners.Formula


def main(folder):
    folder.mkdir()
    for number, (given, learner) in enumerate(cases(Random(0))):
        rows = pa.Table.from_pylist(list({str(list(one.values())[:7]): one for one in given}.values()))

        def only(examples, fallback, learner=learner):
            return [learners.Constant if fallback else learner]

        with patch("cyclebook.models.selection.candidate_learners", only):
            model = cyclebook.fit(rows.filter([index % 4 > 0 for index in range(len(rows))]))
        asked = rows.select(KNOWN_BEFORE_A_RUN)
        record = {
            "rows": asked.to_pylist(),
            "features": [dict(found) for found in features_of(asked).to_pylist()],
            "predictions": model.predict(asked).to_pylist(),
        }
        with TemporaryDirectory() as scratch:
            model.save(Path(scratch, "model.json"))
            record["model"] = Path(scratch, "model.json").read_text()
        name = f"{number}-{rows['tool'][0]}.json.xz"
        (folder / name).write_bytes(lzma.compress(json.dumps(record).encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
