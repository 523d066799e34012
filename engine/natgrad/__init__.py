"""Online learners from Amari's "Natural Gradient Works Efficiently in Learning"."""

from natgrad.chunk import Layout
from natgrad.config import Config
from natgrad.deconvolution.learner import Deconvolution
from natgrad.errors import ChunkError, ConfigError, NatgradError, SnapshotError
from natgrad.ica.learner import ICA
from natgrad.iva.learner import IVA
from natgrad.learner import Learner
from natgrad.mlp.learner import MLP
from natgrad.perceptron.learner import Perceptron
from natgrad.registry import compile_kernels, create, kinds, parse_config, register, restore
from natgrad.result import Event, Result

register(ICA)
register(Deconvolution)
register(IVA)
register(Perceptron)
register(MLP)

__all__ = [
    "ICA",
    "IVA",
    "MLP",
    "ChunkError",
    "Config",
    "ConfigError",
    "Deconvolution",
    "Event",
    "Layout",
    "Learner",
    "NatgradError",
    "Perceptron",
    "Result",
    "SnapshotError",
    "compile_kernels",
    "create",
    "kinds",
    "parse_config",
    "register",
    "restore",
]
