"""Features that say what knobs and schedules ask of a GPU."""

import pytest

from cyclebook.features import knobs
from cyclebook.formats.tvm import ansor_gpu


def test_a_block_and_its_tiles():
    config = {"block_size_x": 24, "block_size_y": 2, "tile_size_y": 4, "use_cache": 1}
    assert knobs.hardware({"problem_size": [36, 16]}, config) == pytest.approx(
        {
            "block.threads": 48,
            "block.lanes_used": 0.75,
            "block.work_a_thread": 4,
            "block.footprint": 192,
            "block.span_x": 24,
            "block.span_y": 8,
            "block.reuse": 6,
            "block.grid_used": 0.75,
        }
    )


def test_knobs_that_differ_only_in_an_axis_are_one_shape():
    config = {"BLOCK_M": 16, "BLOCK_N": 4, "BLOCK_K": 8, "MTILE": 3, "NTILE": 5, "MODE": 2, "pad_x": "yes"}
    assert knobs.hardware({}, config) == {
        "BLOCK.area": 64,
        "TILE.area": 15,
        "BLOCK.area/TILE.area": 64 / 15,
        "BLOCK_M/MTILE": 16 / 3,
        "BLOCK_N/NTILE": 4 / 5,
    }


def test_a_matrix_products_schedule():
    steps = [
        ["SP", 2, 0, 256, [2, 8, 1, 2], 1],
        ["SP", 2, 5, 128, [1, 4, 2, 2], 1],
        ["SP", 2, 10, 60, [3, 2], 1],
        ["SP", 3, 0, 99, [4], 1],
        ["AN", 3, 1, 2],
        ["SP", 1, 0, 99, [4], 1],
        ["AN", 1, 1, 2],
        ["PR", 4, 0, "auto_unroll_max_step$12"],
    ]
    expected = {
        "warps": 1,
        "all_threads": 256 * 128 / 16,
        "outputs_a_thread": 16,
        "register_reuse": 2,
        "shared_elements": (32 + 16) * 6,
        "unrolled_share": 0.25,
        # Rows of 16 elements divide into vectors of 4, and rows of 6 do not.
        "fetch_0.useful_vector": 4,
        "fetch_1.useful_vector": 0.25,
    }
    found = ansor_gpu.resources({"steps": steps})
    assert {name: found[f"gpu.{name}"] for name in expected} == expected


def test_a_cpu_schedule_asks_nothing_of_a_gpu():
    assert ansor_gpu.resources({"steps": [["SP", 2, 0, 64, [2, 2, 4], 1]]}) == {}
