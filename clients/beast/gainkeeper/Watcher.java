package gainkeeper;

import beast.base.inference.Operator;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** Picks operators with the service's probabilities, and measures what it asks for. */
final class Watcher {
    /** Turning by it spreads each operator's proposals evenly, which mixes faster than chance. */
    private static final double GOLDEN_TURN = (Math.sqrt(5) - 1) / 2;

    private final Quantities quantities;
    private final List<Jumps> operators = new ArrayList<>();
    private final ByteArrayOutputStream trace = new ByteArrayOutputStream();
    private final ByteBuffer row;
    private double[] cumulative, now, spare;
    private long round = -1, reportAfter, traceEvery, steps, untraced;
    private long stepBegan, sharedNanoseconds, jumpNanoseconds;
    private double turn;
    private Jumps last;
    private int rejectedBefore;
    private boolean watching, nowIsCurrent;
    long nanosecondsWatched;

    Watcher(Quantities quantities) {
        this.quantities = quantities;
        now = new double[quantities.size()];
        spare = new double[quantities.size()];
        row = ByteBuffer.allocate(Double.BYTES * now.length).order(ByteOrder.LITTLE_ENDIAN);
    }

    void add(String id, Operator operator) {
        operators.add(new Jumps(id, operator, now.length));
    }

    Operator beginStep() {
        turn += turn + GOLDEN_TURN < 1 ? GOLDEN_TURN : GOLDEN_TURN - 1;
        int index = Arrays.binarySearch(cumulative, turn);
        last = operators.get(index < 0 ? -index - 1 : index);
        rejectedBefore = last.operator.get_m_nNrRejected();
        watching = last.watchesNext();
        if (watching && !nowIsCurrent) {
            read();
            jumpNanoseconds += endWatching();
        }
        return last.operator;
    }

    /** Says whether a report is due. */
    boolean endStep() {
        long ended = System.nanoTime();
        sharedNanoseconds += last.count(ended - stepBegan, watching);
        stepBegan = ended;
        nowIsCurrent &= last.operator.get_m_nNrRejected() != rejectedBefore;
        if (watching && !nowIsCurrent) {
            last.add(read(), now);
            jumpNanoseconds += endWatching();
        }
        if (++untraced >= traceEvery) {
            untraced = 0;
            if (!nowIsCurrent) {
                read();
            }
            row.asDoubleBuffer().put(now);
            trace.writeBytes(row.array());
            endWatching();
        }
        return ++steps >= reportAfter;
    }

    /** Returns the values that were read before. */
    private double[] read() {
        double[] before = now;
        quantities.read(now = spare);
        nowIsCurrent = true;
        return spare = before;
    }

    /** The time since the step ended was spent on watching, and is not the next operator's. */
    private long endWatching() {
        long spent = System.nanoTime() - stepBegan;
        stepBegan += spent;
        nanosecondsWatched += spent;
        return spent;
    }

    /** What has not been reported yet, which then counts as reported. */
    JSONObject takeReport() throws JSONException {
        JSONObject jumps = new JSONObject();
        for (Jumps each : operators) {
            jumps.put(each.id, each.takeReport((double) sharedNanoseconds / Math.max(steps, 1)));
        }
        JSONObject report = new JSONObject()
                .put("round", round)
                .put("operators", jumps)
                .put("watch_seconds", jumpNanoseconds / 1e9);
        if (trace.size() > 0) {
            String rows = Base64.getEncoder().encodeToString(trace.toByteArray());
            report.put("trace", new JSONObject().put("float64", rows));
        }
        trace.reset();
        steps = sharedNanoseconds = jumpNanoseconds = 0;
        endWatching();
        return report;
    }

    void renew(JSONObject weights) throws JSONException {
        reportAfter = weights.getLong("report_after");
        traceEvery = weights.getLong("trace_every");
        JSONArray places = weights.getJSONArray("paired");
        int[] paired = new int[places.length()];
        for (int index = 0; index < paired.length; index++) {
            paired[index] = places.getInt(index);
        }
        cumulative = new double[operators.size()];
        double total = 0;
        for (int index = 0; index < cumulative.length; index++) {
            Jumps each = operators.get(index);
            cumulative[index] = total += weights.getJSONObject("probabilities").getDouble(each.id);
            each.watchEvery = weights.getJSONObject("watch_every").getLong(each.id);
            if (weights.getLong("round") != round) {
                each.pair(paired);
            }
        }
        cumulative[cumulative.length - 1] = 1;
        round = weights.getLong("round");
    }

    /** After a wait, which is nobody's cost. */
    void restartClock() {
        stepBegan = System.nanoTime();
    }
}
