# yaml-language-server: $schema=../docs/ltrbench.schema.json
# LETOR 4.0 MQ2008, from Microsoft Research:
#   https://www.microsoft.com/en-us/research/project/letor-learning-rank-information-retrieval/letor-4-0/
# Unpack it to data/MQ2008, or add --set data.path=FOLDER. The folder holds S1.txt to S5.txt, or
# Fold1 to Fold5. To match a paper's figures, follow with: ltrbench compare --convention letor
data:
  path: ../data/MQ2008
baseline: pairwise

models:
  pairwise:
    backend: xgboost
    objective: rank:pairwise
    sweep: {truncation: [5, 10, 20, all]}
  lambdamart:
    backend: lightgbm
    objective: lambdarank
    sweep: {truncation: [5, 10, 20, all]}
