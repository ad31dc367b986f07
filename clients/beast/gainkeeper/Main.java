package gainkeeper;

import beast.base.core.Log;
import java.io.FilterInputStream;
import java.io.IOException;
import java.util.List;

/** Starts BEAST without its launcher, which checks for updates, and gives a true exit code. */
public final class Main {
    /** For a failure that has been explained, so that the caller need add nothing. */
    private static final int EXPLAINED = 3;

    /** BEAST itself exits with 0 after most exceptions. */
    private static volatile int exitCode = 1;

    /** BEAST asks before it overwrites a log, and crashes in a job where nobody replies. */
    private static final class Replies extends FilterInputStream {
        Replies() {
            super(System.in);
        }

        @Override
        public int read(byte[] bytes, int from, int length) throws IOException {
            int count = super.read(bytes, from, length);
            if (count < 0) {
                fail("The log exists. Add -resume or -overwrite, or move it away.");
            }
            return count;
        }
    }

    private Main() {}

    public static void main(String[] arguments) {
        if (!List.of(arguments).contains("-validate")) {
            Runtime runtime = Runtime.getRuntime();
            runtime.addShutdownHook(new Thread(() -> runtime.halt(exitCode)));
        }
        // A chain that outlived a killed command would write to the logs of the resumed one.
        ProcessHandle.current().parent().ifPresent(
                command -> command.onExit().thenRun(() -> System.exit(1)));
        System.setIn(new Replies());
        beastfx.app.beast.BeastMain.main(arguments);
    }

    static void finished() {
        exitCode = 0;
    }

    static void fail(String message) {
        Log.err("error: " + message);
        exitCode = EXPLAINED;
        System.exit(EXPLAINED);
    }
}
