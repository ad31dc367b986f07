package gainkeeper;

import beast.base.inference.Operator;
import java.lang.reflect.Field;
import org.json.JSONException;
import org.json.JSONObject;

/** One operator's proposals since its last report, and how many it may make before the next. */
final class Lease {
    private static final Field FAILURES = failureCounter();

    final String id;
    /** False if BEAST tunes the operator's size, or nobody does. */
    final boolean tuned;
    private final Operator operator;
    private long reportAfter;
    private int reportedProposals, reportedAccepted;
    private int seenProposals, seenFailures;
    private int observations;
    private double acceptanceSum;

    Lease(String id, Operator operator, boolean tuned) {
        this.id = id;
        this.operator = operator;
        this.tuned = tuned;
        seenProposals = reportedProposals = proposals();
        seenFailures = failures();
        reportedAccepted = operator.get_m_nNrAccepted();
    }

    /** Takes note of the proposal just made, and says whether the lease is used up. */
    boolean record(double logAlpha) {
        // After a proposal fails inside its operator, BEAST 2.7 passes on a stale logAlpha.
        int failed = failures() - seenFailures, made = proposals() - seenProposals;
        seenFailures += failed;
        seenProposals += made;
        observations++;
        if (!Double.isNaN(logAlpha) && (failed == 0 || failed < made)) {
            acceptanceSum += Math.exp(Math.min(logAlpha, 0));
        }
        return pending() >= reportAfter;
    }

    /** A wrapper may pass on the call to tune, and not the counts. */
    private int pending() {
        return Math.max(proposals() - reportedProposals, observations);
    }

    /** What has not been reported yet, which then counts as reported. */
    JSONObject takeReport() throws JSONException {
        JSONObject report = new JSONObject()
                .put("proposals", pending())
                .put("accepted", operator.get_m_nNrAccepted() - reportedAccepted);
        if (observations > pending() / 4) { // From fewer, the count accepted is the better guide.
            report.put("mean_acceptance", acceptanceSum / observations);
        }
        reportedProposals = proposals();
        reportedAccepted = operator.get_m_nNrAccepted();
        return report;
    }

    /** Proposals made while the response was on its way count, but say nothing of its value. */
    void renew(JSONObject progress) throws JSONException {
        observations = 0;
        acceptanceSum = 0;
        reportAfter = progress.getLong("report_after");
        if (tuned) {
            operator.setCoercableParameterValue(progress.getDouble("value"));
        }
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
