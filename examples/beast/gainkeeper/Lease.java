package gainkeeper;

import beast.base.core.Input;
import beast.base.inference.Operator;
import java.lang.reflect.Field;
import java.util.Map;
import org.json.JSONException;
import org.json.JSONObject;

/** One operator's proposals since its last report, and how many it may make before the next. */
final class Lease {
    private static final Field FAILURES = failureCounter();

    private final Operator operator;
    private final Map<String, Input<?>> inputs;
    private long reportAfter;
    private int reportedProposals, reportedAccepted;
    private int seenProposals, seenFailures;
    private int observations;
    private double acceptanceSum;

    Lease(Operator operator) {
        this.operator = operator;
        inputs = operator.getInputs();
        seenProposals = proposals();
        seenFailures = failures();
        markReported();
    }

    /** The service knows BEAST's own classes, and needs an id to tell operators apart. */
    static boolean suits(Operator operator) {
        Map<String, Input<?>> inputs = operator.getInputs();
        Input<?> tuning = inputs.getOrDefault("optimise", inputs.get("autoOptimize"));
        Input<?> treeLimit = inputs.get("limit");
        return operator.getClass().getName().startsWith("beast.base.")
                && !operator.getClass().getSimpleName().equals("SliceOperator") // It sets its size.
                && operator.getID() != null
                && !Double.isNaN(operator.getCoercableParameterValue())
                && (tuning == null || Boolean.TRUE.equals(tuning.get()))
                && (treeLimit == null || (Double) treeLimit.get() <= 0);
    }

    String id() {
        return operator.getID();
    }

    /** The type supplies the rest, BEAST 3's target included. */
    JSONObject configuration() throws JSONException {
        JSONObject config = new JSONObject()
                .put("id", id())
                .put("type", operator.getClass().getName())
                .put("value", operator.getCoercableParameterValue());
        for (String name : new String[] {"weight", "lower", "upper", "integer"}) {
            Input<?> input = inputs.get(name);
            if (input != null && !input.get().equals(input.defaultValue)) {
                config.put(name, input.get());
            }
        }
        return config;
    }

    /** Takes note of the proposal just made, and says whether the lease is used up. */
    boolean record(double logAlpha) {
        // After a proposal fails inside its operator, BEAST 2.7 passes on a stale logAlpha.
        boolean failed = failures() - seenFailures == proposals() - seenProposals;
        seenFailures = failures();
        seenProposals = proposals();
        observations++;
        acceptanceSum += failed || Double.isNaN(logAlpha) ? 0 : Math.exp(Math.min(logAlpha, 0));
        return pending() >= reportAfter;
    }

    private int pending() {
        return proposals() - reportedProposals;
    }

    JSONObject report() throws JSONException {
        JSONObject report = new JSONObject()
                .put("proposals", pending())
                .put("accepted", operator.get_m_nNrAccepted() - reportedAccepted);
        if (observations > 0) {
            report.put("mean_acceptance", acceptanceSum / observations);
        }
        return report;
    }

    void markReported() {
        reportedProposals = proposals();
        reportedAccepted = operator.get_m_nNrAccepted();
    }

    /** Proposals made while the answer was on its way still count, but say nothing of its value. */
    void renew(JSONObject answer) throws JSONException {
        observations = 0;
        acceptanceSum = 0;
        operator.setCoercableParameterValue(answer.getDouble("value"));
        reportAfter = answer.getLong("report_after");
    }

    private int proposals() {
        return operator.get_m_nNrAccepted() + operator.get_m_nNrRejected();
    }

    private int failures() {
        try {
            return FAILURES.getInt(operator);
        } catch (IllegalAccessException cause) {
            throw new IllegalStateException(cause);
        }
    }

    /** BEAST counts such failures, but has no getter for them. */
    private static Field failureCounter() {
        try {
            Field counter = Operator.class.getDeclaredField("m_nNrRejectedOperator");
            counter.setAccessible(true);
            return counter;
        } catch (NoSuchFieldException cause) {
            throw new IllegalStateException("This schedule needs BEAST 2.7", cause);
        }
    }
}
