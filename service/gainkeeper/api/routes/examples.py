"""Examples for the OpenAPI document. Tried in order, they all succeed, also a second time."""

RUN, IMPORTED_RUN = "example", "example-import"
WRITER = "paste the writer from the response that opened the chain"

_SMOOTHING = {"kind": "power", "exponent": 0.7}

VALUES = {"A power law": {"gain": _SMOOTHING, "steps": [1, 2, 5, 10]}}
UPDATES = {
    "A constant gain": {
        "gain": {"kind": "constant", "value": 0.4},
        "start": 0,
        "observations": [10, 6, 8],
    }
}
CONFIGS = {
    "Two operators and a statistic": {
        "operators": [
            {"id": "slide", "type": "BactrianSubtreeSlide", "value": 1.0, "weight": 15},
            {"id": "step", "type": "hmc", "value": 0.1, "gain": {"kind": "dual_averaging"}},
        ],
        "statistics": [{"id": "s1", "gain": _SMOOTHING, "start": [0, 0]}],
        "planned_steps": 3_000_000,
    }
}
REPORTS = {
    "Operator results": {
        "operators": {"slide": {"proposals": 1, "accepted": 0, "mean_acceptance": 0.1}}
    },
    "With a writer, so that a retry counts once": {
        "writer": WRITER,
        "sequence": 1,
        "operators": {"slide": {"proposals": 1, "accepted": 1, "mean_acceptance": 0.9}},
    },
    "A simulated statistic": {"statistics": {"s1": {"iteration": 1, "observations": [[1.4, 2.7]]}}},
}
REPLAYS = {
    "Three proposals": {
        "operator": ["slide", "slide", "slide"],
        "accepted": [True, False, False],
        "log_alpha": [0.3, -2.1, "-Infinity"],
    }
}
RESTARTS = {"From the averaged value": {"operators": {"step": None}}}
FREEZES = {"One operator": {"operators": ["step"]}, "Everything": {}}
SNAPSHOTS = {
    "One tuned operator": {
        "format": 1,
        "steps": 10_000,
        "operators": {
            "slide": {
                "gain": {"kind": "power", "exponent": 0.6, "offset": 1},
                "gain_source": "operator",
                "target_acceptance": 0.3,
                "scale": "log",
                "lower": 1e-10,
                "upper": 1e10,
                "value": 0.0089,
                "proposals": 10_000,
                "accepted": 3012,
                "tuning_proposals": 10_000,
                "tuning_accepted": 3012,
            }
        },
    }
}
RESTORES = {
    "The same operator": {
        "config": {
            "operators": [
                {
                    "id": "slide",
                    "gain_exponent": 0.6,
                    "target_acceptance": 0.3,
                    "lower": 1e-10,
                    "upper": 1e10,
                }
            ]
        },
        "snapshot": SNAPSHOTS["One tuned operator"],
    }
}
ANALYSES = {
    "BEAST's classic gain": {
        "gain": {"kind": "power", "exponent": 1, "offset": 1},
        "steps": 600_000,
        "target_acceptance": 0.3,
    },
    "A constant gain": {"gain": {"kind": "constant", "value": 0.2}, "noise_variance": 4},
}
SIMULATIONS = {
    "A start that is 1000 times too large": {
        "gains": {
            "exponent 1": {"kind": "power", "exponent": 1, "offset": 1},
            "exponent 0.6": {"kind": "power", "exponent": 0.6, "offset": 1},
            "auto": {"kind": "auto"},
        },
        "target": "normal",
        "start_ratio": 1000,
    }
}
ORDERS = {
    "A series": {
        "series": [0.1, 1.2, 1.5, 0.8, -0.4, -1.3, -1.2, -0.3, 0.9, 1.4, 1.0, 0.0, -1.1, -1.4],
        "max_order": 3,
    },
    "Columns": {
        "x": [[1, 0, 0], [1, 1, 1], [1, 2, 4], [1, 3, 9], [1, 4, 16], [1, 5, 25]],
        "y": [1.1, 2.9, 5.2, 6.8, 9.1, 11.0],
    },
}
