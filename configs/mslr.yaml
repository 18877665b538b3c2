# yaml-language-server: $schema=../docs/ltrbench.schema.json
# MSLR-WEB10K or WEB30K, from Microsoft Research:
#   https://www.microsoft.com/en-us/research/project/mslr/
# Unpack it to data/MSLR-WEB10K, or add --set data.path=FOLDER. Name the folder above Fold1 to
# train on all five folds.
data:
  path: ../data/MSLR-WEB10K/Fold1
baseline: pairwise

models:
  pairwise:
    backend: xgboost
    objective: rank:pairwise
    params: {eta: 0.1}
  lambdamart:
    backend: lightgbm
    objective: lambdarank
    params: {num_leaves: 127, learning_rate: 0.1, min_data_in_leaf: 50}
    sweep: {truncation: [10, 30, all]}
