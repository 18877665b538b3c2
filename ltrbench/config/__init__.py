"""The typed config, and reading it from YAML."""

from ltrbench.config.data import DataConfig, SplitConfig
from ltrbench.config.experiment import Config
from ltrbench.config.loading import ConfigSource, is_config_file, validate
from ltrbench.config.models import ModelConfig, Pairs, Tune

__all__ = [
    "Config",
    "ConfigSource",
    "DataConfig",
    "ModelConfig",
    "Pairs",
    "SplitConfig",
    "Tune",
    "is_config_file",
    "validate",
]
