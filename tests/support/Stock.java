/** Stock BEAST without its launcher, which checks for updates. */
public final class Stock {
    public static void main(String[] arguments) {
        beastfx.app.beast.BeastMain.main(arguments);
    }
}
