package gainkeeper;

import beast.base.core.Log;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Future;
import org.json.JSONException;
import org.json.JSONObject;

/** This process's chain of the run, and the run's snapshot beside BEAST's state file. */
final class Chain {
    private static final String NAME = "beast";
    /** Saving may take one part in this many of the time, unless the weights have changed. */
    private static final int SAVING_SHARE = 200;

    final Service service;
    final String run;
    private final Path saveFile;
    private final String saved;
    private String identity, writer;
    private long sequence, savedSequence = -1;
    private volatile long nextSave = System.nanoTime();
    private boolean weightsChanged;
    private Future<?> saving;

    /** Without a `run`, a resume goes on with the saved one, and a fresh start makes a name. */
    Chain(String url, String run, String stateFile, boolean resuming) throws IOException {
        saveFile = Path.of(stateFile + ".gainkeeper.json");
        String savedRun = null;
        if (resuming && Files.exists(saveFile)) {
            String text = Files.readString(saveFile);
            try {
                JSONObject content = new JSONObject(text), origin = content.optJSONObject("origin");
                saved = content.has("snapshot") ? content.get("snapshot").toString() : text; // 0.1.0
                savedRun = origin == null ? null : origin.getString("name");
            } catch (JSONException cause) {
                throw new IOException(saveFile + " is damaged. Delete it to tune afresh.", cause);
            }
        } else {
            saved = null;
        }
        String stem = Path.of(stateFile).getFileName().toString().replaceAll("(\\.xml)?\\.state$", "");
        String fresh = "%.150s-%.8s".formatted(stem, UUID.randomUUID());
        this.run = run != null ? run : Objects.requireNonNullElse(savedRun, fresh);
        service = new Service(url, this.run);
    }

    /** The service has gone past the last save if BEAST was killed, and may have lost the run. */
    JSONObject open(JSONObject config, boolean resuming) {
        return service.await(service.start(() -> {
            String opened;
            if (saved == null) {
                String mode = resuming ? "either&on_change=switch" : "create";
                opened = service.call("PUT", "?mode=" + mode, config);
                Files.deleteIfExists(saveFile);
            } else {
                String query = "?on_change=switch&chain=" + NAME + "&request_id=" + UUID.randomUUID();
                String body = "{\"config\":" + config + ",\"snapshot\":" + saved + "}";
                opened = service.call("POST", "/restore" + query, body);
            }
            identity = new JSONObject(opened).getString("identity");
            String path = "/chains/" + NAME + "?identity=" + identity;
            JSONObject view = new JSONObject(service.call("PUT", path, null));
            writer = view.getString("writer");
            return view;
        }));
    }

    Future<JSONObject> send(JSONObject report) throws JSONException {
        report.put("writer", writer).put("sequence", ++sequence);
        weightsChanged |= report.has("watch");
        return service.start(() -> new JSONObject(service.call("POST", "/reports", report)));
    }

    /** BEAST may save many times a second, and a snapshot holds a trace of a few megabytes. */
    void saveIfDue() {
        if (saving != null && !saving.isDone()) {
            return;
        }
        if (weightsChanged || (sequence != savedSequence && System.nanoTime() - nextSave > 0)) {
            savedSequence = sequence;
            weightsChanged = false;
            saving = service.start(this::save);
        }
    }

    void close() {
        service.await(service.start(() -> {
            save();
            return service.call("DELETE", "/chains/" + NAME + "?writer=" + writer, null);
        }));
    }

    private Void save() throws JSONException, InterruptedException {
        long began = System.nanoTime();
        String snapshot = service.call("GET", "/snapshot?identity=" + identity, null);
        try {
            Path draft = Files.writeString(Path.of(saveFile + ".new"), snapshot);
            Files.move(draft, saveFile, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException cause) {
            Log.warning("Gainkeeper cannot save the tuning: " + cause);
        }
        nextSave = began + SAVING_SHARE * Math.min(System.nanoTime() - began, 1_000_000_000);
        return null;
    }
}
