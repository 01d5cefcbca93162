import json
from math import isfinite

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebook import read
from cyclebook.features import extraction, feature_columns, features_of
from cyclebook.features.templates import bytes_of
from cyclebook.tables import FEATURES, MEASUREMENTS


def table(*rows):
    texts = [{k: json.dumps(v) if isinstance(v, dict) else v for k, v in row.items()} for row in rows]
    return pa.Table.from_pylist(texts, MEASUREMENTS.schema)


def features(**row):
    return dict(features_of(table(row))[0].as_py())


def has(found, expected):
    return {name: found.get(name) for name in expected} == expected


def test_any_tuners_knobs_become_numbers_and_categories():
    config = {"up": {"r": 3, "memory": "standard", "spread": True}, "tile": [4, 8], "unset": None}
    assert features(config=config) == {
        "up.r": 3,
        "up.memory=standard": 1,
        "up.spread": 1,
        "tile.0": 4,
        "tile.1": 8,
    }


def test_one_name_in_three_columns_keeps_all_three_values():
    found = features(workload={"n": 1}, config={"n": 2}, params={"n": 3})
    assert found == {"n": 1, "config.n": 2, "params.n": 3}


def test_launch_geometry():
    found = features(workload={"threads": 1000}, config={"block": 96})
    assert found == {
        "threads": 1000,
        "block": 96,
        "blocks": 11,
        "lanes_used_of_32": 32,
        "lanes_used_of_64": 48,
    }


def test_template_arguments():
    assert features(kernel="void scale<HIP_vector_type<double, 2u>, 64u, true, (Mode)3>(double*)") == {
        "template_0=HIP_vector_type<double, 2u>": 1,
        "template_0.bytes": 16,
        "template_1": 64,
        "template_2": 1,
        "template_3": 3,
    }


@pytest.mark.parametrize(
    ("name", "size"),
    [("__half2", 4), ("float4", 16), ("uchar16", 16), ("unsigned long long", 8), ("Widget2", None)],
)
def test_type_sizes(name, size):
    assert bytes_of(name) == size


def test_shapes_of_tensors_and_buffers():
    tensors = features(workload={"args": [[2, 30], "relu", [30, 5], [2, 5]]})
    assert has(tensors, {"tensors": 3, "elements": 220, "largest_elements": 150, "last_elements": 10})
    args = [{"type": "double", "size": 10}, {"type": "int2", "size": 3}, {"type": "int", "value": 7}]
    assert has(features(workload={"args": args}), {"buffer_bytes": 104, "args.2.value": 7})


@pytest.mark.parametrize(("which", "rows"), [("small", 10), ("large", 12)])
def test_an_ipu_gemm_name_says_which_row_count_applies(which, rows):
    found = features(tool="ipu-stack", kernel=f"gemm_f16_{which}_rows_k64_c16_r10_r12")
    assert has(found, {"padded.rows": rows, "padded.multiplies": rows * 64 * 16})


@pytest.mark.parametrize(("rows", "each"), [(1, 1), (6, 1), (7, 2), (13, 3)])
def test_an_ipu_tile_deals_rows_to_six_workers(rows, each):
    found = features(tool="ipu-stack", workload={"pattern": {"rows": rows, "row_bytes": 40}})
    assert has(found, {"busiest_worker.rows": each, "busiest_worker.bytes": each * 40})


def test_the_least_work_is_a_feature():
    found = features(
        kernel="void benchmark_func<float, 128, 4u, 3u>(float, float*)", workload={"threads": 10}
    )
    assert has(found, {"least_flop": 10 * 4 * 7, "least_bytes": 10 * 4 * 4})


def test_layout_and_compiler_estimates():
    found = features(
        tool="ipu-stack",
        config={"up": {"r": 2, "c": 3, "k": 7}},
        params={"estimates": {"early_cycles": 900, "early_exchange": 200}},
    )
    assert has(found, {"up.tiles": 42, "estimates.early_cycles": 900, "estimates.early_compute": 700})


def test_schedule_tiling():
    steps = [
        ["SP", 2, 0, 64, [1, 4, 2, 1], 1],
        ["SP", 2, 5, 96, [2, 8, 1, 3], 1],
        ["SP", 2, 10, 32, [4, None], 1],
        ["AN", 2, 9, 2],
        ["PR", 2, 0, "auto_unroll_max_step$16"],
    ]
    expected = {
        "steps.SP": 3,
        "split4.level_1": 32,
        "split4.tiles": 16,
        "split4.inner_tile": 6,
        "split4.loop_0.innermost": 3,
        "split2.tile": 4,
        "loops.vectorised": 1,
        "unroll_limit": 16,
    }
    assert has(features(tool="ansor", config={"steps": steps}), expected)


def test_opencl_structure_ignores_comments_and_the_signature():
    source = """kernel void A(global int* a) { // if (never) {
        for (int i = 2; i <= 9; i++) { a[i] = a[i] * 3; /* while (1) */ } barrier(1); }"""
    expected = {
        "loops": 1,
        "branches": 0,
        "multiplications": 1,
        "array_accesses": 2,
        "array_writes": 1,
        "barriers": 1,
        "longest_fixed_loop": 8,
    }
    assert has(
        features(tool="opencl", params={"source": source}), {f"source.{k}": v for k, v in expected.items()}
    )


def test_answers_are_row_for_row_across_batches_and_ignore_outcomes(monkeypatch):
    monkeypatch.setattr(extraction, "_BATCH_ROWS", 3)
    sizes = [5, 1, 5, 2, 1, 1, 9]
    found = features_of(table(*({"workload": {"n": n}, "duration_s": 1.0, "cycles": 7.0} for n in sizes)))
    assert found.to_pylist() == [[("n", n)] for n in sizes]
    assert found.type == features_of(table()).type == FEATURES.schema.field("features").type


@pytest.mark.parametrize("text", [None, "", "[1]", "{", '{"n":NaN}', '{"n":1e999}', '{"n":' + "[" * 9000])
def test_json_that_is_no_object_gives_no_features(text):
    assert features(workload=text, config=text, params=text) == {}


def test_an_absurd_number_costs_only_its_own_feature():
    assert features(workload={"huge": 1e300, "long": 10**40, "n": 2}) == {"n": 2}


@pytest.mark.parametrize("tool", [None, "ansor", "autotvm", "ipu-stack", "opencl"])
@pytest.mark.parametrize("value", [None, 0, "auto"])
def test_a_common_word_with_another_meaning_is_no_error(tool, value):
    document = dict.fromkeys(("threads", "block", "source", "estimates", "pattern", "problem_size"), value)
    other_args = {"tool": "table", "workload": {"args": value}}
    rows = table({"tool": tool, "workload": document, "config": document, "params": document}, other_args)
    assert feature_columns(rows)["error"].to_pylist() == [None, None]


def test_an_error_is_recorded_for_its_own_row_which_keeps_its_other_features():
    good = {"tool": "ansor", "workload": {"n": 2}, "config": {"steps": [["SP", 2, 0, 8, [2], 1]]}}
    rows = table(good, good | {"config": {"steps": [["SP"]]}}, {}, good | {"workload": {"args": 5}})
    found = feature_columns(rows)
    assert found["features"][1].as_py() == [("n", 2)]
    errors = found["error"].to_pylist()
    assert errors[:3] == [None, "ansor.tiling: IndexError: list index out of range", None]
    assert errors[3].startswith("ansor.bound.products: TypeError")


def test_real_logs_give_no_errors(corpus):
    paths = sorted((corpus / "founding").glob("*.txt"))
    assert paths
    assert feature_columns(pa.concat_tables(map(read, paths)))["error"].drop_null().to_pylist() == []


KEYS = st.sampled_from(
    ["threads", "block", "args", "steps", "source", "estimates", "size", "type", "r", "c", "k", "up"]
)
LEAVES = st.none() | st.integers() | st.floats(allow_nan=False) | st.sampled_from(["SP", "PR", "AN", "{"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner))
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)


@given(st.sampled_from([None, "ansor", "ipu-stack"]), st.none() | st.text("a<>(), 1"), OBJECTS)
def test_odd_input_gives_finite_features(tool, kernel, document):
    found = features(tool=tool, kernel=kernel, workload=document, config=document, params=document)
    assert all(isfinite(value) for value in found.values())
