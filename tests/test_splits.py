import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ltrbench
from ltrbench import InputError
from ltrbench.api.load import Request
from ltrbench.config import SplitConfig
from ltrbench.experiment.folds import make_folds, resolve_split
from tests.helpers import PARTS, judged, write_parts


def folds_of(data, **split):
    folds = make_folds(resolve_split(SplitConfig(**split), data), data)
    return [[set(data.query_ids[side]) for side in (f.train, f.valid, f.test)] for f in folds]


def queries(count):
    return judged(*[[0, 1]] * count)


def read(frame, **split):
    request = Request.of({"split": split}, frame)
    return folds_of(request.read(request.source.build()), **split)


@given(st.integers(20, 200), st.integers(3, 8), st.integers(0, 99))
def test_folds_partition_the_queries_and_rotate(count, folds, seed):
    made = folds_of(queries(count), folds=folds, seed=seed)
    assert sum(len(test) for *_, test in made) == len(set.union(*(t for *_, t in made))) == count
    for index, (train, valid, test) in enumerate(made):
        assert len(train | valid | test) == len(train) + len(valid) + len(test) == count
        assert abs(len(test) - count / folds) < 1
        assert valid == made[index - 1][2]


@pytest.mark.parametrize(
    ("count", "split", "sizes"),
    [
        (100, {"test": 0.2, "valid": 0.2}, [60, 20, 20]),
        (100, {"test": 0.2}, [65, 15, 20]),
        (100, {"test": 0.2, "valid": 0}, [80, 0, 20]),
        (100, {"folds": 5, "valid": 0}, [80, 0, 20]),
        (100, {"folds": 2}, [35, 15, 50]),
        (5000, {}, [3000, 1000, 1000]),
        (6000, {}, [4200, 900, 900]),
    ],
)
def test_exact_proportions(count, split, sizes):
    assert list(map(len, folds_of(queries(count), **split)[0])) == sizes


def test_row_order_does_not_matter_but_the_seed_does(shop):
    assert read(shop) == read(shop.sample(frac=1, random_state=0)) != read(shop, seed=1)


def test_new_queries_move_few_old_ones():
    (*_, before), (*_, after) = (folds_of(queries(n), test=0.2)[0] for n in (1000, 1020))
    assert len(before - after) <= 5


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%s"])
def test_time_tests_on_the_newest(shop, spelling):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(shop.query_id.astype(int), "D")
    shop["when"] = [day.to_pydatetime().strftime(spelling) for day in days]
    _, valid, test = read(shop, time="when", test=0.2, valid=0.1)[0]
    assert test == set(map(str, range(121, 151)))
    assert valid == set(map(str, range(106, 121)))


def test_doubtful_dates_are_not_guessed(shop):
    shop["when"] = [f"0{int(q) % 9 + 1}/02/2024" for q in shop.query_id]
    with pytest.raises(InputError, match=r"data\.dates"):
        read(shop, time="when")


def test_groups_stay_together(shop):
    shop["user"] = shop.query_id.astype(int) // 4
    for sides in read(shop, group="user", folds=3):
        users = [{int(query) // 4 for query in side} for side in sides]
        assert sum(map(len, users)) == len(set.union(*users))


def test_testing_only_on_randomised_traffic(shop):
    shop["random_bool"] = shop.query_id.astype(int) % 3 == 0
    tested = set.union(*(test for *_, test in read(shop, test_where={"random_bool": 1})))
    assert tested == set(map(str, range(3, 151, 3)))


def test_ready_made_parts(shop):
    frames = write_parts(shop)
    given = [set(frame.query_id) for frame in frames.values()]
    assert folds_of(ltrbench.load([], **PARTS)) == [given]
    train, valid, test = folds_of(ltrbench.load([], train="train.csv", test="test.csv"))[0]
    assert (train | valid, test) == (given[0], given[2])
    rotation = folds_of(ltrbench.load([], parts=list(PARTS.values())))
    assert rotation == [np.roll(given, -shift).tolist() for shift in range(3)]


def test_too_few_queries():
    with pytest.raises(InputError, match="3 queries are too few"):
        folds_of(queries(3))


def test_time_with_groups_neither_sees_the_future_nor_shares_a_group(shop):
    shop["day"] = shop.query_id.astype(int)
    shop["user"] = shop.day % 100
    train, valid, test = ({*map(int, side)} for side in read(shop, time="day", group="user")[0])
    assert max(train) < min(valid) and max(valid) < min(test)
    assert not {day % 100 for day in train} & {day % 100 for day in valid | test}
    with pytest.raises(InputError, match="kept apart in time"):
        read(shop.assign(user=shop.day % 5), time="day", group="user")
