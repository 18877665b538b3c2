"""Scoring a file with scikit-learn's loader and LightGBM's predict."""

import sys

import lightgbm as lgb
import numpy as np
from sklearn.datasets import load_svmlight_file

features, _ = load_svmlight_file(sys.argv[2], dtype=np.float32)
np.savetxt("scores.txt", lgb.Booster(model_file=sys.argv[1]).predict(features))
