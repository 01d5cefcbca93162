import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebook.formats.kernel_names import family_of, template_arguments


@pytest.mark.parametrize(
    ("kernel", "family", "arguments"),
    [
        ("clear.kd", "clear", []),
        ("copy(double*, int) (.kd)", "copy", []),
        ("void a::b<pair<float, 2u>, 8>(pair<float, 2u>*) [clone .kd]", "a::b", ["pair<float, 2u>", "8"]),
        ("std::enable_if<true, void>::type sum<4>(int)", "sum", ["4"]),
        (
            "void n::(anonymous namespace)::k<(bool)1, (2<3)>(int)",
            "n::(anonymous namespace)::k",
            ["(bool)1", "(2<3)"],
        ),
        (
            "void each<run(int, int)::{lambda(int)#1}, 2>(int)",
            "each",
            ["run(int, int)::{lambda(int)#1}", "2"],
        ),
        ("Grid<3>::operator()<int>(int) const", "Grid::operator()", ["3", "int"]),
        ("void cut<float, pair<in", "cut", ["float", "pair<in"]),
        ("gemm_128x64_32", "gemm", []),
        ("copy_u64", "copy_u64", []),
        ("conv2d", "conv2d", []),
    ],
)
def test_names_come_apart(kernel, family, arguments):
    assert family_of(kernel) == family
    assert template_arguments(kernel) == arguments


@given(st.text("ab_1<>(),: []{}", min_size=1))
def test_any_name_has_a_family(kernel):
    assert family_of(kernel)
    assert all(argument in kernel for argument in template_arguments(kernel))
