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
    int calls;
    long nanoseconds;

    Service(String url, String run) {
        String name = URLEncoder.encode(run, UTF_8).replace("+", "%20");
        runUrl = url.replaceAll("/+$", "") + "/v1/runs/" + name;
    }

    /** Outlasts a restart of the service. A report's sequence number makes its repeat safe. */
    Answer call(String method, String path, Object body) {
        long start = System.nanoTime();
        Instant deadline = Instant.now().plus(hasAnswered ? PATIENCE : Duration.ZERO);
        for (boolean first = true; ; first = false) {
            String failure;
            try {
                Answer answer = send(method, path, body);
                if (answer.status() < 500) {
                    hasAnswered = true;
                    calls++;
                    nanoseconds += System.nanoTime() - start;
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
