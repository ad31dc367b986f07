package gainkeeper;

import beast.base.inference.Operator;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** One operator's times and watched jumps since its last report. */
final class Jumps {
    /** A step this many times the usual length has met a save, a log or another process. */
    private static final int OUTLIER = 20;
    private static final double LARGEST = 1e90;

    final String id;
    final Operator operator;
    long watchEvery = 1;
    private long proposals, nanoseconds, watched, unwatched, longest = Long.MAX_VALUE;
    private final double[] sums, squares;
    private double[] products;
    private int[] paired, changed;

    Jumps(String id, Operator operator, int quantities) {
        this.id = id;
        this.operator = operator;
        sums = new double[quantities];
        squares = new double[quantities];
    }

    /** Forgets the jumps so far, and sums the products of these quantities from now on. */
    void pair(int[] paired) {
        this.paired = paired;
        changed = new int[paired.length];
        products = new double[triangle(paired.length)];
        watched = 0;
        Arrays.fill(sums, 0);
        Arrays.fill(squares, 0);
    }

    /** A count decides, and never the state, so the watched proposals are a fair sample. */
    boolean watchesNext() {
        unwatched = unwatched + 1 < watchEvery ? unwatched + 1 : 0;
        return unwatched == 0;
    }

    /** Counts a proposal, and returns the part of its time that is not the operator's own. */
    long count(long took, boolean wasWatched) {
        proposals++;
        watched += wasWatched ? 1 : 0;
        nanoseconds += Math.min(took, longest);
        return Math.max(0, took - longest);
    }

    /** Overwrites `before` with the jump. */
    void add(double[] before, double[] after) {
        for (int place = 0; place < before.length; place++) {
            double change = after[place] - before[place];
            before[place] = change = Math.abs(change) < LARGEST ? change : 0;
            sums[place] += change;
            squares[place] += change * change;
        }
        int count = 0;
        for (int row = 0; row < paired.length; row++) {
            double change = before[paired[row]];
            if (change != 0) {
                for (int index = 0, start = triangle(row); index < count; index++) {
                    products[start + changed[index]] += change * before[paired[changed[index]]];
                }
                changed[count++] = row;
            }
        }
    }

    /** What has not been reported yet, which then counts as reported. */
    JSONObject takeReport(double sharedNanosecondsPerStep) throws JSONException {
        int[] moved = IntStream.range(0, sums.length).filter(place -> squares[place] > 0).toArray();
        int[] rows = IntStream.range(0, paired.length).filter(r -> squares[paired[r]] > 0).toArray();
        JSONArray places = new JSONArray(), firsts = new JSONArray(), seconds = new JSONArray();
        for (int place : moved) {
            places.put(place);
            firsts.put(sums[place]);
            seconds.put(squares[place]);
        }
        JSONArray pairs = new JSONArray();
        for (int row = 0; row < rows.length; row++) {
            for (int column = 0; column < row; column++) {
                pairs.put(products[triangle(rows[row]) + rows[column]]);
            }
        }
        JSONObject report = new JSONObject()
                .put("proposals", proposals)
                .put("seconds", (nanoseconds + proposals * sharedNanosecondsPerStep) / 1e9)
                .put("watched", watched)
                .put("moved", places)
                .put("sums", firsts)
                .put("squares", seconds)
                .put("products", pairs);
        longest = proposals == 0 ? Long.MAX_VALUE : OUTLIER * (nanoseconds / proposals + 1);
        proposals = nanoseconds = 0;
        pair(paired);
        return report;
    }

    private static int triangle(int rows) {
        return rows * (rows - 1) / 2;
    }
}
