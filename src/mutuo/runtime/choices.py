"""The values that named options take. It imports little, so that `--help` can list them."""

from typing import Literal, get_args

Method = Literal["auto", "ksg", "gaussian"]
Norm = Literal["geometric", "arithmetic", "min", "max", "joint", "x", "y"]
Measure = Literal["volume", "radius", "volume_median", "radius_median", "none"]
Null = Literal["auto", "shuffle", "shift"]
NoiseRule = Literal["cluster", "drop", "singletons"]
Unit = Literal["nats", "bits"]

METHODS, NORMS, MEASURES = get_args(Method), get_args(Norm), get_args(Measure)
NULLS, NOISE_RULES, UNITS = get_args(Null), get_args(NoiseRule), get_args(Unit)
