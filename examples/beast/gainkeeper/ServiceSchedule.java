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
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

@Description("Picks operators as BEAST does, and takes their tuning from a Gainkeeper service")
public class ServiceSchedule extends OperatorSchedule {
    public final Input<String> runInput =
            new Input<>("run", "the name of the run in the service", Input.Validate.REQUIRED);
    public final Input<String> urlInput = new Input<>("url", "the service's address",
            System.getenv().getOrDefault("GAINKEEPER_URL", "http://127.0.0.1:8000"));
    public final Input<String> gainInput =
            new Input<>("gain", "the gain of all operators, as JSON", "{\"kind\": \"auto\"}");

    private final Map<Operator, Lease> leases = new LinkedHashMap<>();
    private Service service;
    private Path snapshotFile;
    private String writer;
    private long sequence;
    private boolean resuming, reportDue;

    @Override
    public void setStateFileName(String name) {
        super.setStateFileName(name);
        snapshotFile = Path.of(name + ".gainkeeper.json");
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
            if (service == null) {
                open();
            } else if (reportDue) {
                report();
            }
        } catch (JSONException cause) {
            throw new IllegalStateException(cause);
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
        return super.selectOperator();
    }

    @Override
    public double calcDelta(Operator operator, double logAlpha) {
        double own = super.calcDelta(operator, logAlpha); // It also counts down BEAST's delay.
        Lease lease = leases.get(operator);
        if (lease == null) {
            return own;
        }
        reportDue = lease.record(logAlpha);
        return 0;
    }

    /** Keeps the run's snapshot beside BEAST's state file, for `-resume` to put back. */
    @Override
    public void storeToFile() throws IOException {
        // BEAST has already written half its state file, so that is finished before any call waits.
        super.storeToFile();
        if (writer == null) {
            return;
        }
        try {
            report();
        } catch (JSONException cause) {
            throw new IllegalStateException(cause);
        }
        Path draft = Path.of(snapshotFile + ".new");
        Files.writeString(draft, service.call("GET", "/snapshot", null).orThrow());
        Files.move(draft, snapshotFile, StandardCopyOption.ATOMIC_MOVE);
    }

    @Override
    public void showOperatorRates(PrintStream out) {
        super.showOperatorRates(out);
        if (service != null) {
            out.printf(Locale.ROOT,
                    "Gainkeeper tuned %d operators in %d calls, which took %.3f seconds%n",
                    leases.size(), service.calls, service.nanoseconds / 1e9);
        }
    }

    private void open() throws JSONException, IOException {
        service = new Service(urlInput.get(), runInput.get());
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

        // Without a snapshot, a resumed analysis starts a new run from the values that BEAST saved.
        boolean rewinding = resuming && Files.exists(snapshotFile);
        if (rewinding) {
            rewind();
        }
        service.call("PUT", rewinding ? "?mode=resume" : "?mode=create", config).orThrow();
        if (!rewinding) {
            Files.deleteIfExists(snapshotFile); // It belongs to an earlier analysis.
        }
        JSONObject chain = new JSONObject(service.call("PUT", "/chains/beast", null).orThrow());
        writer = chain.getString("writer");
        renew(chain);
    }

    private void enlist(List<Operator> candidates) {
        for (Operator operator : candidates) {
            if (operator instanceof AdaptableOperatorSampler sampler) {
                enlist(sampler.operatorsInput.get());
            } else if (Lease.suits(operator) && !isTunedBySubschedule(operator)) {
                leases.putIfAbsent(operator, new Lease(operator));
            } else if (!Double.isNaN(operator.getCoercableParameterValue())) {
                Log.warning("Gainkeeper leaves " + operator.getName() + " to BEAST.");
            }
        }
    }

    private boolean isTunedBySubschedule(Operator operator) {
        for (BEASTInterface owner : operator.getOutputs()) {
            if (owner == this || !(owner instanceof OperatorSchedule)) {
                return false;
            }
        }
        return !operator.getOutputs().isEmpty();
    }

    /** The service has gone past the last save if BEAST was killed, and may have lost the run. */
    private void rewind() throws JSONException, IOException {
        Service.Answer run = service.call("GET", "", null);
        String query = run.status() == 404
                ? ""
                : "?expected_revision=" + new JSONObject(run.orThrow()).getLong("revision");
        service.call("PUT", "/snapshot" + query, Files.readString(snapshotFile)).orThrow();
    }

    private void report() throws JSONException {
        reportDue = false;
        JSONObject reports = new JSONObject();
        for (Lease lease : leases.values()) {
            if (lease.pending() > 0) {
                reports.put(lease.id(), lease.takeReport());
            }
        }
        if (reports.length() > 0) {
            JSONObject body = new JSONObject()
                    .put("writer", writer)
                    .put("sequence", ++sequence)
                    .put("operators", reports);
            renew(new JSONObject(service.call("POST", "/reports", body).orThrow()));
        }
    }

    private void renew(JSONObject answer) throws JSONException {
        JSONObject shown = answer.getJSONObject("operators");
        for (Lease lease : leases.values()) {
            if (shown.has(lease.id())) {
                lease.renew(shown.getJSONObject(lease.id()));
            }
        }
    }
}
