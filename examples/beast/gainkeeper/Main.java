package gainkeeper;

/** Java will not start BEAST's own main class, a JavaFX application, from the class path. */
public final class Main {
    public static void main(String[] arguments) throws Exception {
        beastfx.app.beast.BeastMain.main(arguments);
    }
}
