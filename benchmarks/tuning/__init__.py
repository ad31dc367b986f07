"""How fast, how closely and how safely operators tune, beside the rules of BEAST and Stan."""
