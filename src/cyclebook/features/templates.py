"""A kernel's template arguments, counted from 0: numbers as they are, types as a category and a size."""

import re

from cyclebook.formats.kernel_names import template_arguments

_MOST_ARGUMENTS = 32
_LONGEST_CATEGORY = 200
_NUMBER = re.compile(r"(?:\([\w :]+\))?(-?\d{1,20})[uUlL]*")
_FLAGS = {"false": 0, "true": 1}
_SCALARS = {
    1: "bool char uchar int8_t uint8_t",
    2: "short ushort half __half _Float16 __nv_bfloat16 hip_bfloat16 int16_t uint16_t",
    4: "int uint float int32_t uint32_t",
    8: "long ulong double size_t int64_t uint64_t",
}
_BYTES = {name: size for size, names in _SCALARS.items() for name in names.split()}
_BYTES |= {"c10::Half": 2, "c10::BFloat16": 2}
_VECTORS = (re.compile(r"HIP_vector_type<(.+), ?(\d+)u?>"), re.compile(r"(.+?)(2|4|8|16)"))


def arguments(kernel: str) -> dict[str, float]:
    features: dict[str, float] = {}
    for index, argument in enumerate(template_arguments(kernel)[:_MOST_ARGUMENTS]):
        name = f"template_{index}"
        if number := _NUMBER.fullmatch(argument):
            features[name] = int(number[1])
        elif argument in _FLAGS:
            features[name] = _FLAGS[argument]
        else:
            features[f"{name}={argument[:_LONGEST_CATEGORY]}"] = 1
            if size := bytes_of(argument):
                features[f"{name}.bytes"] = size
    return features


def bytes_of(type_name: str) -> int | None:
    """The size of a C, CUDA, HIP or OpenCL scalar or vector type, if it is a known one."""
    bare = type_name.removeprefix("const ").removeprefix("unsigned ").replace("long long", "long")
    if bare in _BYTES:
        return _BYTES[bare]
    for pattern in _VECTORS:
        if (vector := pattern.fullmatch(bare)) and (lane := bytes_of(vector[1])):
            return lane * int(vector[2])
    return None
