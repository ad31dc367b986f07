package gainkeeper;

import static java.nio.charset.StandardCharsets.UTF_8;

import beast.base.core.Log;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLEncoder;
import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.json.JSONException;
import org.json.JSONObject;

/** Calls about one run. HttpURLConnection starts far faster than java.net.http does. */
final class Service {
    private static final Duration PATIENCE = Duration.ofMinutes(10);
    private static final int TIMEOUT_MILLISECONDS = 60_000;

    private final String url, runPath;
    private final String token = System.getenv("GAINKEEPER_TOKEN");
    private final ExecutorService caller = Executors.newSingleThreadExecutor(task -> {
        Thread thread = new Thread(task, "gainkeeper");
        thread.setDaemon(true);
        return thread;
    });
    int calls;
    long nanosecondsWaited;

    Service(String url, String run) {
        this.url = url.replaceAll("/+$", "");
        runPath = "/v1/runs/" + URLEncoder.encode(run, UTF_8).replace("+", "%20");
    }

    /** Tasks run one at a time, in order, beside the chain. */
    <T> Future<T> start(Callable<T> task) {
        return caller.submit(task);
    }

    /** A task that failed ends BEAST. */
    <T> T await(Future<T> task) {
        long start = System.nanoTime();
        try {
            return task.get();
        } catch (ExecutionException | InterruptedException failure) {
            Main.fail(Objects.requireNonNullElse(failure.getCause(), failure).getMessage());
            throw new IllegalStateException(failure);
        } finally {
            nanosecondsWaited += System.nanoTime() - start;
        }
    }

    /** Outlasts a restart of the service. A report's sequence number makes its repeat safe. */
    String call(String method, String path, Object body) throws JSONException, InterruptedException {
        byte[] bytes = body == null ? null : body.toString().getBytes(UTF_8);
        Instant deadline = Instant.now().plus(calls > 0 ? PATIENCE : Duration.ZERO);
        for (boolean first = true; ; first = false) {
            try {
                String response = send(method, path, bytes);
                calls++;
                return response;
            } catch (IOException outage) {
                String failure = "Gainkeeper does not respond at " + url + " (" + outage.getMessage();
                if (!Instant.now().isBefore(deadline)) {
                    throw new IllegalStateException(failure + "). Start it, and use -resume.");
                }
                if (first) {
                    Log.warning(failure + "). BEAST waits up to ten minutes for it.");
                }
            }
            Thread.sleep(500);
        }
    }

    /** Any response that is not the service's own, such as a proxy's 404, is an outage. */
    private String send(String method, String path, byte[] body) throws IOException, JSONException {
        var connection = (HttpURLConnection) URI.create(url + runPath + path).toURL().openConnection();
        connection.setRequestMethod(method);
        connection.setInstanceFollowRedirects(false);
        connection.setConnectTimeout(TIMEOUT_MILLISECONDS);
        connection.setReadTimeout(TIMEOUT_MILLISECONDS);
        if (token != null && !token.isBlank()) {
            connection.setRequestProperty("Authorization", "Bearer " + token.strip());
        }
        if (body != null) {
            connection.setRequestProperty("Content-Type", "application/json");
            connection.setDoOutput(true);
            try (OutputStream out = connection.getOutputStream()) {
                out.write(body);
            }
        }
        int status = connection.getResponseCode();
        String type = Objects.toString(connection.getContentType()), text;
        try (InputStream in = status < 400 ? connection.getInputStream() : connection.getErrorStream()) {
            text = in == null ? "" : new String(in.readAllBytes(), UTF_8);
        }
        if (status == 204 || (status < 300 && type.startsWith("application/json"))) {
            return text;
        }
        if (status < 500 && status != 408 && type.startsWith("application/problem+json")) {
            String detail = new JSONObject(text).getString("detail");
            throw new IllegalStateException("Gainkeeper refuses the run. " + detail);
        }
        throw new IOException("status " + status);
    }
}
