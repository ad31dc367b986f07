"""The size that a slide is expected to settle at, and the start that validation suggests."""

import pytest


def reach(api, **operator):
    return api.validate({"operators": [{"id": "op", **operator}]})["operators"]["op"]["reach"]


@pytest.mark.parametrize(("height", "settled"), [(0.19, 0.0089), (1900, 88), (1.9e6, 88_900)])
def test_the_expected_size_holds_what_beast_settled_at_on_anolis(api, height, settled):
    span = reach(api, type="BactrianSubtreeSlide", tree_height=height, taxa=29)
    low, high = span["expected_size"]
    assert (low, high) == pytest.approx((0.25 * height / 57**0.5, 0.45 * height / 57**0.5))
    assert low < settled < high and low < span["suggested_start"] < high


@pytest.mark.parametrize(
    ("scale", "ends", "start"),
    [("log", [1e-3, 1e7], 1), ("identity", [-3, 7], 0), ("logit", [1 / (1 + 1e7), 1 / 1.001], 0.5)],
)
def test_the_suggested_start_is_as_many_steps_from_either_end(api, scale, ends, start):
    span = reach(api, value=0.2, scale=scale, target_acceptance=0.3, plausible_range=ends)
    assert span["suggested_start"] == pytest.approx(start, abs=1e-9)
