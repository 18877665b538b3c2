# yaml-language-server: $schema=../docs/ltrbench.schema.json
# From untrained baselines to LambdaLoss; docs/family.md has the results on MQ2008.
# The LightGBM models share one set of parameters, so they differ only in their objective.
# For your own data, add --set data.path=FILE.
data:
  path: ../data/sample.csv
baseline: best_feature

models:
  random: {backend: formula, objective: random}
  best_feature: {backend: formula, objective: best_feature}
  regression:
    backend: lightgbm
    objective: regression
    params: &trees
      {learning_rate: 0.05, num_leaves: 31, feature_fraction: 0.8, bagging_fraction: 0.8, bagging_freq: 1}
  net_ranknet: {backend: neural, objective: ranknet}
  net_lambdarank: {backend: neural, objective: lambdarank}
  tree_ranknet: {backend: lightgbm, objective: ranknet, params: *trees}
  xgb_pairwise:
    backend: xgboost
    objective: rank:pairwise
    params: &xgboost {eta: 0.1, colsample_bytree: 0.8, subsample: 0.8}
  xgb_ndcg: {backend: xgboost, objective: rank:ndcg, params: *xgboost}
  lambdamart: {backend: lightgbm, objective: lambdarank, params: *trees}
  lambdaloss: {backend: lightgbm, objective: lambdaloss, params: *trees}
  xendcg: {backend: lightgbm, objective: rank_xendcg, params: *trees}
  truncated:
    backend: lightgbm
    objective: lambdarank
    params: *trees
    sweep: {truncation: [5, 10, 30, all]}
