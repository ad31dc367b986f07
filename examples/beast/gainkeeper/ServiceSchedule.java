package gainkeeper;

import beast.base.core.BEASTInterface;
import beast.base.core.Description;
import beast.base.core.Input;
import beast.base.core.Log;
import beast.base.evolution.operator.AdaptableOperatorSampler;
import beast.base.inference.Operator;
import beast.base.inference.OperatorSchedule;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

@Description("Picks operators as BEAST does, and takes their tuning from a Gainkeeper service")
public class ServiceSchedule extends OperatorSchedule {
    /** The most steps that the chain takes while an answer is on its way. */
    private static final long OVERLAP = 500;
    private static final String CHAIN = "/chains/beast";

    public final Input<String> runInput =
            new Input<>("run", "the name of the run in the service", Input.Validate.REQUIRED);
    public final Input<String> urlInput = new Input<>("url", "the service's address",
            System.getenv().getOrDefault("GAINKEEPER_URL", "http://127.0.0.1:8000"));
    public final Input<String> gainInput =
            new Input<>("gain", "the gain of all operators, as JSON", "{\"kind\": \"auto\"}");

    private final Map<Operator, Lease> leases = new LinkedHashMap<>();
    private Service service;
    private Path saveFile;
    private String snapshot; // Null once a report has made it stale.
    private String writer;
    private long sequence;
    private boolean resuming, reportDue, ended;
    private Future<JSONObject> answer;
    private Future<Path> saving;
    private long step, reportStep, answerStep;

    @Override
    public void setStateFileName(String name) {
        super.setStateFileName(name);
        saveFile = Path.of(name + ".gainkeeper.json");
    }

    @Override
    public void restoreFromFile() throws IOException {
        super.restoreFromFile();
        resuming = true;
    }

    /** Values change here, between steps, where no operator is halfway through its own update. */
    @Override
    public Operator selectOperator() {
        if (service == null) {
            service = new Service(urlInput.get(), runInput.get());
            renew(service.await(service.start(this::open)));
        } else if (reportDue && answer == null) {
            report();
        }
        // A count of steps decides this, not the answer's arrival, so a seeded chain repeats.
        if (answer != null && step >= answerStep) {
            takeAnswer();
        }
        step++;
        return super.selectOperator();
    }

    @Override
    public double calcDelta(Operator operator, double logAlpha) {
        double own = super.calcDelta(operator, logAlpha); // It also counts down BEAST's delay.
        Lease lease = leases.get(operator);
        if (lease == null) {
            return own;
        }
        reportDue |= lease.record(logAlpha);
        return 0;
    }

    @Override
    public void storeToFile() throws IOException {
        super.storeToFile(); // First, so that BEAST's file is whole even if a call must wait.
        if (service == null) {
            return;
        }
        if (saving != null) {
            service.await(saving);
        }
        JSONObject pending = pending();
        saving = service.start(() -> save(pending));
        if (ended) {
            service.await(saving);
            service.call("DELETE", CHAIN, null);
        }
    }

    /** BEAST calls this when the chain ends, before its last save. */
    @Override
    public void showOperatorRates(PrintStream out) {
        if (service != null) {
            ended = true;
            if (answer != null) {
                takeAnswer();
            }
            report();
            takeAnswer();
            out.printf(Locale.ROOT,
                    "Gainkeeper tuned %d operators in %d calls, and BEAST waited %.3f seconds%n",
                    leases.size(), service.calls, service.nanosecondsWaited / 1e9);
        }
        super.showOperatorRates(out);
    }

    private JSONObject open() throws JSONException, IOException {
        enlist(operators);
        JSONObject schedule = new JSONObject()
                .put("gain", new JSONObject(gainInput.get()))
                .put("auto_optimize", autoOptimiseInput.get())
                .put("auto_optimize_delay", autoOptimizeDelay);
        JSONArray configs = new JSONArray();
        for (Lease lease : leases.values()) {
            configs.put(lease.configuration());
        }
        JSONObject config = new JSONObject().put("schedule", schedule).put("operators", configs);

        if (resuming && Files.exists(saveFile)) {
            rewind();
            service.call("PUT", "?mode=resume", config).orThrow();
        } else { // An analysis that began without the service goes on from BEAST's values.
            service.call("PUT", "?mode=create", config).orThrow();
            Files.deleteIfExists(saveFile);
        }
        return openChain();
    }

    private void enlist(List<Operator> candidates) {
        for (Operator operator : candidates) {
            if (isOnlyInSubschedule(operator)) {
                continue;
            }
            if (operator instanceof AdaptableOperatorSampler sampler) {
                enlist(sampler.operatorsInput.get());
            } else if (Lease.suits(operator)) {
                leases.putIfAbsent(operator, new Lease(operator));
            } else if (!Double.isNaN(operator.getCoercableParameterValue())) {
                Log.warning("Gainkeeper leaves " + operator.getName() + " to BEAST.");
            }
        }
    }

    /** Such an operator asks its subschedule for its tuning, and never this one. */
    private boolean isOnlyInSubschedule(Operator operator) {
        Set<BEASTInterface> owners = operator.getOutputs();
        return !owners.isEmpty() && subschedulesInput.get().containsAll(owners);
    }

    /** Keeps the run's snapshot, and the counts not yet reported, beside BEAST's state file. */
    private Path save(JSONObject pending) throws IOException {
        if (snapshot == null) {
            snapshot = service.call("GET", "/snapshot", null).orThrow();
        }
        Path draft = Path.of(saveFile + ".new");
        Files.writeString(draft, "{\"snapshot\":" + snapshot + ",\"pending\":" + pending + "}");
        return Files.move(draft, saveFile, StandardCopyOption.ATOMIC_MOVE);
    }

    /** The service has gone past the last save if BEAST was killed, and may have lost the run. */
    private void rewind() throws JSONException, IOException {
        JSONObject saved = new JSONObject(Files.readString(saveFile));
        Service.Answer run = service.call("GET", "", null);
        String query = run.status() == 404
                ? ""
                : "?expected_revision=" + new JSONObject(run.orThrow()).getLong("revision");
        service.call("PUT", "/snapshot" + query, saved.get("snapshot")).orThrow();
        openChain();
        send(saved.getJSONObject("pending"));
    }

    private JSONObject openChain() throws JSONException {
        JSONObject chain = new JSONObject(service.call("PUT", CHAIN, null).orThrow());
        writer = chain.getString("writer");
        sequence = 0;
        return chain;
    }

    private void report() {
        JSONObject pending = pending();
        leases.values().forEach(Lease::markReported);
        answer = service.start(() -> send(pending));
        answerStep = step + Math.min(OVERLAP, (step - reportStep) / 4);
        reportStep = step;
    }

    private void takeAnswer() {
        renew(service.await(answer));
        answer = null;
        reportDue = false;
    }

    private JSONObject pending() {
        JSONObject reports = new JSONObject();
        try {
            for (Lease lease : leases.values()) {
                reports.put(lease.id(), lease.report());
            }
        } catch (JSONException cause) {
            throw new IllegalStateException(cause);
        }
        return reports;
    }

    private JSONObject send(JSONObject reports) throws JSONException {
        JSONObject body = new JSONObject()
                .put("writer", writer)
                .put("sequence", ++sequence)
                .put("operators", reports);
        snapshot = null;
        return new JSONObject(service.call("POST", "/reports", body).orThrow());
    }

    private void renew(JSONObject run) {
        try {
            for (Lease lease : leases.values()) {
                lease.renew(run.getJSONObject("operators").getJSONObject(lease.id()));
            }
        } catch (JSONException cause) {
            throw new IllegalStateException(cause);
        }
    }
}
