"""Lower bounds on the work of AutoTVM's templates."""

import json

import pytest
from bounds import least_work


def tensor(*shape):
    return ["TENSOR", shape, "float16"]


@pytest.mark.parametrize(
    ("kernel", "args", "flop", "elements"),
    [
        ("dense.mali", [tensor(2, 30), tensor(50, 30), None, "float32"], 2 * 2 * 30 * 50, 60 + 1500 + 100),
        # A 3x3 window with stride 2 fits 4 times along 10.
        ("conv2d_nchw.cuda", [tensor(1, 6, 10, 10), tensor(8, 6, 3, 3), 2, "SAME", 1], 2 * 16 * 48, 16 * 14),
        ("depthwise_conv2d_nchw.mali", [tensor(1, 6, 10, 10), tensor(6, 1, 3, 3), 2, 1, 1], 2 * 96, 16 * 12),
        ("dense.mali", [tensor(-1, 30), tensor(50, 30)], None, None),
        ("conv2d_nchw.cuda", [tensor(1, 6, 10, 10), tensor(8, 2, 3, 3), 1, 1, 1], None, None),
        ("my_template", [tensor(2, 30), tensor(50, 30)], None, None),
    ],
)
def test_bounds(kernel, args, flop, elements):
    work = least_work("autotvm", kernel, json.dumps({"args": args}))
    assert work == (flop, elements and 2 * elements)
