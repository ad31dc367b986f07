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
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/** Calls about one run. HttpURLConnection starts far faster than java.net.http does. */
final class Service {
    private static final Duration PATIENCE = Duration.ofMinutes(10);
    private static final int TIMEOUT_MILLISECONDS = 60_000;

    record Answer(int status, String body) {
        String orThrow() {
            if (status >= 400) {
                throw new IllegalStateException("Gainkeeper answers " + status + ": " + body);
            }
            return body;
        }
    }

    private final String runUrl;
    private final String token = System.getenv("GAINKEEPER_TOKEN");
    private boolean hasAnswered;
    private final ExecutorService caller = Executors.newSingleThreadExecutor(task -> {
        Thread thread = new Thread(task, "gainkeeper");
        thread.setDaemon(true);
        return thread;
    });
    int calls;
    long nanosecondsWaited;

    Service(String url, String run) {
        String name = URLEncoder.encode(run, UTF_8).replace("+", "%20");
        runUrl = url.replaceAll("/+$", "") + "/v1/runs/" + name;
    }

    /** Tasks run one at a time, in order, beside the chain. */
    <T> Future<T> start(Callable<T> task) {
        return caller.submit(task);
    }

    <T> T await(Future<T> task) {
        long start = System.nanoTime();
        try {
            return task.get();
        } catch (ExecutionException failure) {
            throw failure.getCause() instanceof RuntimeException cause
                    ? cause
                    : new IllegalStateException(failure.getCause());
        } catch (InterruptedException cause) {
            throw new IllegalStateException(cause);
        } finally {
            nanosecondsWaited += System.nanoTime() - start;
        }
    }

    /** Outlasts a restart of the service. A report's sequence number makes its repeat safe. */
    Answer call(String method, String path, Object body) {
        Instant deadline = Instant.now().plus(hasAnswered ? PATIENCE : Duration.ZERO);
        for (boolean first = true; ; first = false) {
            String failure;
            try {
                Answer answer = send(method, path, body);
                if (answer.status() < 500) {
                    hasAnswered = true;
                    calls++;
                    return answer;
                }
                failure = answer.body();
            } catch (IOException cause) {
                failure = cause.toString();
            }
            if (!Instant.now().isBefore(deadline)) {
                throw new IllegalStateException("No answer from " + runUrl + ": " + failure);
            }
            if (first) {
                Log.warning("Waiting for " + runUrl + ": " + failure);
            }
            LockSupport.parkNanos(Duration.ofMillis(500).toNanos());
        }
    }

    private Answer send(String method, String path, Object body) throws IOException {
        var connection = (HttpURLConnection) URI.create(runUrl + path).toURL().openConnection();
        connection.setRequestMethod(method);
        connection.setConnectTimeout(TIMEOUT_MILLISECONDS);
        connection.setReadTimeout(TIMEOUT_MILLISECONDS);
        if (token != null) {
            connection.setRequestProperty("Authorization", "Bearer " + token);
        }
        if (body != null) {
            connection.setRequestProperty("Content-Type", "application/json");
            connection.setDoOutput(true);
            try (OutputStream out = connection.getOutputStream()) {
                out.write(body.toString().getBytes(UTF_8));
            }
        }
        int status = connection.getResponseCode();
        InputStream in = status < 400 ? connection.getInputStream() : connection.getErrorStream();
        try (in) {
            return new Answer(status, in == null ? "" : new String(in.readAllBytes(), UTF_8));
        }
    }
}
