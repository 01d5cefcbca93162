"""Known devices: one name for each, however a tool spells it, and its published peaks."""

import re
from functools import cache
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import msgspec

from cyclebook.errors import SettingsError

_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Device(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    aliases: tuple[str, ...] = ()
    # The entry for the whole family, for logs that say no more than that.
    family: str | None = None
    # The highest published rate in any precision: only a limit, never an expectation.
    peak_flop_per_s: _Positive | None = None
    fp32_flop_per_s: _Positive | None = None
    memory_bytes_per_s: _Positive | None = None
    cache_bytes: _Positive | None = None
    # A log compiled for a CPU is in conflict with any other device.
    cpu: bool = False
    # An ordinary folder could have this name (`t4`), so in other text it counts only after a brand.
    ordinary_word: bool = False
    source: str = ""


class _DeviceFile(msgspec.Struct, forbid_unknown_fields=True):
    device: list[Device] = []


class Catalogue:
    def __init__(self, devices: list[Device]) -> None:
        self.devices = {device.name: device for device in devices}
        self._spellings = {
            "".join(_words(spelling)): device
            for device in self.devices.values()
            for spelling in (device.name, *device.aliases)
            if _words(spelling)
        }

    def named(self, name: str) -> Device | None:
        """The device that `name` as a whole spells. "A100-spare" is not "A100": it stays its own device."""
        return self._spellings.get("".join(_words(name)))

    def canonical(self, name: str) -> str:
        device = self.named(name)
        return device.name if device else " ".join(name.split())

    def mentioned(self, text: str) -> Device | None:
        """The one device that a folder name, title or target mentions. Two unrelated ones are no answer."""
        words, found, start = _words(text), set(), 0
        while start < len(words):
            ends = range(min(start + _LONGEST_NAME_WORDS, len(words)), start, -1)
            end = next((end for end in ends if "".join(words[start:end]) in self._spellings), None)
            if end and not _means_something_else(words, start, end):
                device = self._spellings["".join(words[start:end])]
                if not device.ordinary_word or _follows_a_brand(words[start], text):
                    found.add(device)
            start = end or start + 1
        specific = [one for one in found if not any(self.includes(one.name, o.name) for o in found - {one})]
        return specific[0] if len(specific) == 1 else None

    def includes(self, family: str, member: str) -> bool:
        """Whether the two names can mean one device, the first being the same or broader."""
        return member == family or any(device.name == family for device in self._with_families(member))

    def with_peaks(self, name: str) -> Device | None:
        """The device, or else the narrowest of its families, that has a published peak."""
        return next(
            (one for one in self._with_families(name) if one.peak_flop_per_s or one.memory_bytes_per_s), None
        )

    def _with_families(self, name: str) -> list[Device]:
        """The device and its ever broader families."""
        lineage: list[Device] = []
        while (device := self.devices.get(name) or self.named(name)) and device not in lineage:
            lineage.append(device)
            name = device.family or ""
        return lineage


_WORD = re.compile(r"[^\W_]+")
_LONGEST_NAME_WORDS = 8
_BRANDS = frozenset({"amd", "arm", "geforce", "graphcore", "instinct", "nvidia", "radeon", "tesla"})
# After a model's name, these make it another model.
_VARIANTS = frozenset({"ada", "d", "laptop", "max", "mig", "mobile", "nvl", "super", "ti", "xt", "xtx"})
# `k80` beside `m64` is a matrix's size, and `h100` beside `w100` an image's.
_SIZES_BESIDE = {"k": "mnc", "h": "w", "c": "hwk", "b": "mnkhwcs"}


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word not in _BRANDS]


def _follows_a_brand(word: str, text: str) -> bool:
    return any(before in _BRANDS and after == word for before, after in pairwise(_WORD.findall(text.lower())))


def names_no_model(name: str) -> bool:
    """Whether a driver gave only its maker's name, as in "AMD Radeon Graphics"."""
    return set(_words(name)) <= {"graphics", "device", "gpu", "tm", "unknown"}


def _means_something_else(words: list[str], start: int, end: int) -> bool:
    """Whether these words only happen to spell a device, as in `run_a_100`, `m64_k80` or `rtx-3080-ti`."""
    first = words[start]
    sizes = {word[0] for word in words if word[1:].isdigit()}
    is_size = first[1:].isdigit() and not sizes.isdisjoint(_SIZES_BESIDE.get(first[0], ""))
    is_variant = not _VARIANTS.isdisjoint(words[end : end + 1])
    return is_size or is_variant or (len(first) == 1 and end > start + 1)


@cache
def _built_in() -> list[Device]:
    return msgspec.toml.decode(
        files(__package__).joinpath("devices.toml").read_bytes(), type=_DeviceFile
    ).device


def load_catalogue(extra: Path | None = None) -> Catalogue:
    """The built-in devices, with the user's on top."""
    if extra is None:
        return Catalogue(_built_in())
    try:
        added = msgspec.toml.decode(extra.read_text(encoding="utf-8-sig"), type=_DeviceFile).device
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise SettingsError(f"device file {extra}: {error}") from error
    catalogue = Catalogue(_built_in() + added)
    for device in added:
        if device.family and not catalogue.named(device.family):
            raise SettingsError(
                f"device file {extra}: the family of {device.name}, {device.family}, has no entry"
            )
    return catalogue
