"""The simulated GPUs: a launch cost plus a roofline. The figures are made up, and below each real peak."""

from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Gpu:
    flop_per_s: float
    bytes_per_s: float
    launch_s: float
    noise: float

    def seconds(self, flop: float, traffic: float, efficiency: float = 1.0) -> float:
        return self.launch_s + max(flop / self.flop_per_s, traffic / self.bytes_per_s) / efficiency

    def observe(self, seconds: float, random: Random) -> float:
        return seconds * random.lognormvariate(0, self.noise)


MI210 = Gpu(flop_per_s=19e12, bytes_per_s=1.3e12, launch_s=3.1e-6, noise=0.006)
MI100 = Gpu(flop_per_s=16e12, bytes_per_s=0.95e12, launch_s=4.4e-6, noise=0.007)
V100 = Gpu(flop_per_s=12e12, bytes_per_s=0.78e12, launch_s=2.6e-6, noise=0.02)
PHONE = Gpu(flop_per_s=0.3e12, bytes_per_s=24e9, launch_s=9e-6, noise=0.04)
