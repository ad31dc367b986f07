package gainkeeper;

import beast.base.core.Input;
import beast.base.inference.Operator;
import beast.base.inference.OperatorSchedule;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * Finds out how an operator of any package tunes its size, by handing it one known step.
 * BEAST's interface has no other way to ask for the scale, the bounds, or whether tuning is on.
 */
final class SizeProbe extends OperatorSchedule {
    private static final double STEP = 0.01, TYPICAL = 0.6, HUGE = 1e200;

    @Override
    public double calcDelta(Operator operator, double logAlpha) {
        return STEP;
    }

    /** Adds the size's settings. False if the service cannot tune it, and it stays as it was. */
    static boolean describe(Operator operator, JSONObject config) throws JSONException {
        double start = operator.getCoercableParameterValue();
        Input<?> limit = operator.getInputs().get("limit"); // It follows the tree's height.
        if (Double.isNaN(start) || (limit != null && limit.get() instanceof Double l && l > 0)) {
            return false;
        }
        operator.setOperatorSchedule(new SizeProbe());
        String scale = scaleAt(operator, TYPICAL);
        if (scale == null) {
            scale = scaleAt(operator, start);
        }
        if (scale == null) {
            operator.setCoercableParameterValue(start);
            return false;
        }
        double end = scale.equals("logit") ? 1 : HUGE;
        double lower = allowed(operator, 1 / HUGE), upper = allowed(operator, end);
        double value = allowed(operator, start > 0 && start < end ? start : TYPICAL);
        if (lower > 1 / HUGE || scale.equals("identity")) {
            config.put("lower", lower);
        }
        if (upper < end) {
            config.put("upper", upper);
        }
        config.put("scale", scale).put("value", value);
        return true;
    }

    private static String scaleAt(Operator operator, double value) {
        double before = allowed(operator, value);
        operator.optimize(0);
        double after = operator.getCoercableParameterValue();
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

    private static double allowed(Operator operator, double value) {
        operator.setCoercableParameterValue(value);
        return operator.getCoercableParameterValue();
    }
}
