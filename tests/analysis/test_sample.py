from math import isnan

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nested_models.analysis.sample import Sample


@given(st.lists(st.integers(0, 100), min_size=2, max_size=12).filter(lambda xs: len(set(xs)) > 1))
def test_intervals_agree_with_scipy(percents):
    values = [percent / 100 for percent in percents]
    sample = Sample(dict(enumerate(values)))
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert sample.mean - sample.half_width("t") == pytest.approx(low)
    assert sample.mean + sample.half_width("t") == pytest.approx(high)
    assert sample.half_width("1.96se") == pytest.approx(1.96 * stats.sem(values))


def test_one_seed_has_no_interval():
    assert isnan(Sample({0: 0.5}).half_width())
    assert Sample({0: 0.5}).text() == "0.500"


def test_text_counts_seeds_only_where_some_are_missing():
    sample = Sample({0: 0.4, 1: 0.5, 2: 0.6})
    assert sample.text(seeds=3) == "0.500±0.248"
    assert sample.text(2, seeds=5) == "0.50±0.25 [3]"
    assert Sample({}).text() == "–"


def test_differences_pair_by_seed_and_not_by_order():
    difference = Sample({0: 1, 1: 5, 2: 9}) - Sample({2: 8, 7: 0, 1: 3})
    assert difference.by_seed == {1: 2, 2: 1}
