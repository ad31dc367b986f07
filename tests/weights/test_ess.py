import numpy as np
import pytest
from scipy.signal import lfilter

from gainkeeper.numerics.ess import autocorrelation_times, effective_sample_sizes


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (-1e7, 1), (0, 1e250), (0, 1e-250)])
def test_an_autoregression_has_its_known_time(correlation, offset, scale):
    noise = np.random.default_rng(1).normal(size=(20_001, 10))
    draws = offset + scale * lfilter([1], [1, -correlation], noise, axis=0)
    known = (1 + correlation) / (1 - correlation)
    assert autocorrelation_times(draws).mean() == pytest.approx(known, rel=0.1)


def test_columns_without_a_size_do_not_disturb_the_others():
    draws = np.random.default_rng(1).normal(size=(1000, 4))
    draws[:, 0], draws[5, 1], draws[7, 2] = 0.1, np.inf, np.nan
    sizes = effective_sample_sizes(draws)
    assert np.isnan(sizes[:3]).all() and 800 < sizes[3] <= 1000
    assert np.isnan(effective_sample_sizes(draws[:, :3])).all()
    assert np.isnan(effective_sample_sizes(draws[:0])).all()
