package gainkeeper;

import beast.base.core.Description;
import beast.base.core.Input;
import beast.base.core.Log;
import beast.base.evolution.operator.kernel.BactrianOperatorSchedule;
import beast.base.inference.MCMC;
import beast.base.inference.Operator;
import beast.base.inference.OperatorSchedule;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.Future;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

@Description("Takes the operators' sizes and weights from a Gainkeeper service")
public class ServiceSchedule extends OperatorSchedule {
    /** A call costs hundreds of steps, so the chain grows by this part of itself between two. */
    private static final int SPACING = 20;
    /** With tuned weights, a chain goes on for at least this long before it waits for a response. */
    private static final int LEAST_LEAD = 1000;

    public final Input<String> runInput = new Input<>("run", "the name of the run in the service");
    public final Input<String> urlInput = new Input<>("url", "the service's address",
            System.getenv().getOrDefault("GAINKEEPER_URL", "http://127.0.0.1:8000"));
    public final Input<String> gainInput =
            new Input<>("gain", "the gain of all operators, as JSON", "{\"kind\": \"auto\"}");
    public final Input<String> targetsInput =
            new Input<>("targets", "target acceptances by class name, as JSON", "{}");
    public final Input<Boolean> tuneWeightsInput =
            new Input<>("tuneWeights", "whether to tune how often each operator is picked", false);
    public final Input<Boolean> bactrianInput =
            new Input<>("bactrian", "replace operators as BactrianOperatorSchedule does", false);

    private final Set<String> warned = new HashSet<>();
    private String stateFile;
    private Operators enlisted;
    private Chain chain;
    private Watcher watcher; // Null unless weights are tuned.
    private JSONObject weights;
    private Future<JSONObject> response;
    private boolean resuming, sizesDue, watchDue, ended;
    private long began, step, reportStep, responseStep, quietUntil;

    @Override
    public void addOperator(Operator operator) {
        if (bactrianInput.get()) {
            OperatorSchedule replacing = new BactrianOperatorSchedule();
            replacing.addOperator(operator);
            operator = replacing.operators.get(0);
        }
        super.addOperator(operator);
    }

    @Override
    public void setStateFileName(String name) {
        super.setStateFileName(name);
        stateFile = name;
    }

    @Override
    public void restoreFromFile() throws IOException {
        super.restoreFromFile();
        resuming = true;
    }

    /** Values change here, between steps, where no operator is halfway through its own update. */
    @Override
    public Operator selectOperator() {
        try {
            if (chain == null) {
                open();
            } else if (watcher != null) {
                watchDue = watcher.endStep();
            }
            if (response == null && (watchDue || (sizesDue && step > quietUntil))) {
                report(watchDue);
            }
            // With sizes alone a count of steps decides this, not the arrival, so a seed repeats.
            if (response != null && (step >= responseStep || (watcher != null && response.isDone()))) {
                takeResponse();
            }
        } catch (JSONException | IOException cause) {
            Main.fail(cause.getMessage());
        }
        step++;
        return watcher == null ? super.selectOperator() : watcher.beginStep();
    }

    @Override
    public double calcDelta(Operator operator, double logAlpha) {
        double own = super.calcDelta(operator, logAlpha); // It also counts down BEAST's delay.
        Lease lease = enlisted.leases.get(operator);
        if (lease == null || !lease.tuned) {
            return own;
        }
        sizesDue |= lease.record(logAlpha);
        return 0;
    }

    @Override
    public void storeToFile() throws IOException {
        super.storeToFile(); // First, so that BEAST's file is whole even if a call must wait.
        if (ended) {
            chain.close();
            Main.finished();
        } else if (chain != null) {
            chain.saveIfDue();
        }
    }

    /** BEAST calls this when the chain ends, before its last save. */
    @Override
    public void showOperatorRates(PrintStream out) {
        ended = chain != null;
        try {
            if (ended) {
                if (response != null) {
                    takeResponse();
                }
                report(watcher != null);
                takeResponse();
            }
            out.print(ratesWithoutAdvice());
            if (ended) {
                summarise(out);
            }
        } catch (JSONException cause) {
            Main.fail(cause.getMessage());
        }
    }

    /** BEAST's advice on a size aims at its own target, and would undo ours. */
    private String ratesWithoutAdvice() {
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        super.showOperatorRates(new PrintStream(printed));
        String table = printed.toString();
        for (Operator operator : ended ? operators : List.<Operator>of()) {
            if (enlisted.leases.get(operator).tuned) {
                table = table.replace(" " + operator.getPerformanceSuggestion() + "\n", " \n");
            }
        }
        return table;
    }

    private void open() throws JSONException, IOException {
        began = System.nanoTime();
        super.selectOperator(); // It shares out the weights of subschedules.
        enlisted = new Operators(this, new JSONObject(targetsInput.get()));
        JSONObject schedule = new JSONObject()
                .put("gain", new JSONObject(gainInput.get()))
                .put("auto_optimize", autoOptimiseInput.get())
                .put("auto_optimize_delay", Math.max(autoOptimizeDelay, 0));
        JSONObject config = new JSONObject().put("schedule", schedule).put("operators", enlisted.configuration);
        if (tuneWeightsInput.get()) {
            watch(config);
        }
        chain = new Chain(urlInput.get(), runInput.get(), stateFile, resuming);
        renew(chain.open(config, resuming));
    }

    private void watch(JSONObject config) throws JSONException {
        MCMC mcmc = (MCMC) getOutputs().stream().filter(MCMC.class::isInstance).findAny().orElseThrow();
        Quantities quantities = new Quantities(mcmc);
        var picked = enlisted.declared.keySet().stream().filter(o -> enlisted.declared.get(o) > 0).toList();
        if (picked.size() < 2 || !quantities.hasColumns()) {
            Log.warning("The weights stay as they are: tuning them takes two operators and a trace log.");
            return;
        }
        watcher = new Watcher(quantities);
        picked.forEach(operator -> watcher.add(enlisted.leases.get(operator).id, operator));
        config.put("quantities", quantities.configuration());
        config.getJSONObject("schedule").put("tune_weights", true);
    }

    private void report(boolean withWatch) throws JSONException {
        JSONObject counts = new JSONObject(), report = new JSONObject().put("operators", counts);
        for (Lease lease : enlisted.leases.values()) {
            counts.put(lease.id, lease.takeReport());
        }
        response = chain.send(withWatch ? report.put("watch", watcher.takeReport()) : report);
        long lead = Math.max(step / (withWatch ? 4 : SPACING), LEAST_LEAD);
        responseStep = step + (watcher == null ? (step - reportStep) / 4 : lead);
        reportStep = step;
    }

    private void takeResponse() throws JSONException {
        renew(chain.service.await(response));
        response = null;
        sizesDue = false;
        // Most proposals of the next report must have been made with the new sizes.
        quietUntil = Math.max(reportStep + step / SPACING, step + (step - reportStep));
    }

    private void renew(JSONObject run) throws JSONException {
        for (Lease lease : enlisted.leases.values()) {
            lease.renew(run.getJSONObject("operators").getJSONObject(lease.id));
        }
        if (run.has("weights")) {
            watcher.renew(weights = run.getJSONObject("weights"));
            JSONObject probabilities = weights.getJSONObject("probabilities");
            setNormalizedWeights(operators.stream()
                    .mapToDouble(o -> probabilities.optDouble(enlisted.leases.get(o).id, 0)).toArray());
        }
        JSONArray findings = run.getJSONArray("findings");
        for (int index = 0; index < findings.length(); index++) {
            JSONObject finding = findings.getJSONObject(index);
            String code = finding.getString("code"), path = finding.getString("path");
            boolean urgent = code.equals("operators_disagree") && warned.add(path);
            if (urgent || (ended && finding.getString("severity").equals("warning"))) {
                Log.warning("warning [" + code + "] " + path + ": " + finding.getString("message"));
            }
        }
        if (watcher != null) {
            watcher.restartClock();
        }
    }

    private void summarise(PrintStream out) throws JSONException {
        double waited = chain.service.nanosecondsWaited / 1e9;
        double watched = watcher == null ? 0 : watcher.nanosecondsWatched / 1e9;
        out.printf(Locale.ROOT, "Gainkeeper tuned the run %s in %d calls. Of %.1f seconds, "
                + "BEAST waited for %.2f and watched for %.2f.%n",
                chain.run, chain.service.calls, (System.nanoTime() - began) / 1e9, waited, watched);
        if (weights == null) {
            return;
        }
        summariseSlowest(out, weights.getJSONObject("quantities"));
        if (!weights.isNull("speedup")) {
            out.printf(Locale.ROOT, "The weights should give the slowest column %.1f times the ESS "
                    + "per hour of the declared ones.%n", weights.getDouble("speedup"));
        }
    }

    private static void summariseSlowest(PrintStream out, JSONObject quantities) throws JSONException {
        String slowest = null;
        double least = Double.POSITIVE_INFINITY;
        for (String id : quantities.keySet()) {
            JSONObject quantity = quantities.getJSONObject(id);
            if (!quantity.getBoolean("guard") && quantity.optDouble("ess") < least) {
                slowest = id;
                least = quantity.getDouble("ess");
            }
        }
        if (slowest != null && quantities.getJSONObject(slowest).getDouble("seconds_left") > 0) {
            out.printf(Locale.ROOT, "The slowest column, %s, has an ESS of only %.0f. "
                    + "Go on with -resume.%n", slowest, least);
        }
    }
}
