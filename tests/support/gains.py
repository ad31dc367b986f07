"""Gain schedules as JSON."""


def power(exponent, **more):
    return {"kind": "power", "exponent": exponent, **more}


def constant(value):
    return {"kind": "constant", "value": value}


def listed(*values):
    return {"kind": "values", "values": list(values)}


def piecewise(*finite, tail):
    """Each finite phase is `(steps, gain)`."""
    phases = [{"steps": steps, "gain": gain} for steps, gain in finite]
    return {"kind": "piecewise", "phases": [*phases, {"gain": tail}]}


def after_exploring(steps, smoothing):
    return piecewise((steps, constant(1)), tail=smoothing)


def saemix(exploration, burn_in):
    return piecewise((burn_in, constant(0)), (exploration - burn_in, constant(1)), tail=power(1))
