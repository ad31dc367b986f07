package gainkeeper;

import beast.base.core.Input;
import beast.base.inference.Operator;
import beast.base.inference.OperatorSchedule;
import java.util.List;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * Finds out how an operator of any package tunes its size, by handing it one known step.
 * BEAST's interface has no other way to ask for the scale, the bounds, or whether tuning is on.
 */
final class SizeProbe extends OperatorSchedule {
    private static final double STEP = 0.01, TYPICAL = 0.6, HUGE = 1e200, UNBOUNDED = 1e100;
    /** A smaller step on whole numbers rounds to 0, and stops BEAST. */
    private static final double SMALLEST_WHOLE_STEP = 0.5000000001;

    private final Operator operator;
    private double step;

    SizeProbe(Operator operator) {
        this.operator = operator;
    }

    @Override
    public double calcDelta(Operator asking, double logAlpha) {
        return step;
    }

    /** Adds the size's settings. False if the service cannot tune it, and it stays as it was. */
    boolean describe(JSONObject config) throws JSONException {
        double start = operator.getCoercableParameterValue();
        boolean followsTheTree = input("limit") instanceof Double limit && limit > 0;
        if (Double.isNaN(start) || followsTheTree) {
            return false;
        }
        operator.setOperatorSchedule(this);
        String scale = scaleAt(TYPICAL);
        if (scale == null) {
            scale = scaleAt(start);
        }
        if (scale == null) {
            operator.setCoercableParameterValue(start);
            return false;
        }
        double end = scale.equals("logit") ? 1 : UNBOUNDED;
        double lower = tuned(1 / HUGE, 0), upper = tuned(end == 1 ? 1 : HUGE, 0);
        if (input("intparameter") instanceof List<?> whole && !whole.isEmpty()) {
            lower = Math.max(lower, SMALLEST_WHOLE_STEP);
        }
        if (lower > 1 / UNBOUNDED || scale.equals("identity")) {
            config.put("lower", lower);
        }
        if (upper < end) {
            config.put("upper", upper);
        }
        double value = Math.max(lower, Math.min(upper, start > 0 && start < end ? start : TYPICAL));
        config.put("scale", scale).put("value", value);
        return true;
    }

    private String scaleAt(double value) {
        double before = tuned(value, 0), after = tuned(before, STEP);
        if (isStep(Math.log(after / before))) {
            return "log";
        }
        if (isStep(Math.log((1 / after - 1) / (1 / before - 1)))) {
            return "logit";
        }
        return isStep(after - before) ? "identity" : null;
    }

    private static boolean isStep(double moved) {
        return Math.abs(moved / STEP - 1) < 1e-6;
    }

    /** The size after a step from that value, and within the operator's bounds. */
    private double tuned(double value, double by) {
        step = by;
        operator.setCoercableParameterValue(value);
        operator.optimize(0);
        return operator.getCoercableParameterValue();
    }

    private Object input(String name) {
        Input<?> input = operator.getInputs().get(name);
        return input == null ? null : input.get();
    }
}
