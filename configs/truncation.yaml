# yaml-language-server: $schema=../docs/ltrbench.schema.json
# The classic recipe: LambdaMART at five truncation levels, beside rank:pairwise.
# For your own data, add --set data.path=FILE.
data:
  path: ../data/sample.csv
split: {test: 0.2, valid: 0, seed: 42}  # 80/20 by query, so every level is shown and none selected

models:
  pairwise:
    backend: xgboost
    objective: rank:pairwise
    params: {eta: 0.05}
    rounds: 100
    early_stopping: false
  lambdamart:
    backend: lightgbm
    objective: lambdarank
    params:
      learning_rate: 0.05
      num_leaves: 63
      feature_fraction: 0.9
      bagging_fraction: 0.8
      bagging_freq: 5
      lambdarank_norm: true
    rounds: 100
    early_stopping: false
    sweep: {truncation: [5, 10, 20, 30, all]}
