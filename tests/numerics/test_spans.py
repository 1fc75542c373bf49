import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from neurokoop.numerics.spans import Spans


@settings(max_examples=100)
@given(st.sets(st.integers(0, 40)), st.integers(-3, 30), st.integers(0, 20), st.integers(1, 9))
def test_spans_are_the_numbers_that_they_stand_for(numbers, first, count, by):
    plain = np.array(sorted(numbers), np.intp)
    spans, cut = Spans.of(plain), slice(max(first, 0), max(first + count, 0))
    assert len(spans) == len(plain)
    assert_array_equal(spans.at(np.arange(len(plain))), plain)
    assert_array_equal(spans.between(first, first + count).numbers(), plain[cut])
    assert_array_equal(spans.without(first, first + count).numbers(), np.delete(plain, cut))
    reach = [set(range(each, each + by + 1)) for each in plain]
    assert spans.shortened(by).numbers().tolist() == [min(e) for e in reach if e <= numbers]
    assert spans.lengthened(by).numbers().tolist() == sorted(set().union(*reach))
    groups = list(spans.groups(by))
    assert [each for group in groups for each in group] == plain.tolist()
    assert all(np.ptp(group) < by for group in groups)
