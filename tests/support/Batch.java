import beast.base.inference.Logger;
import beast.base.parser.XMLParser;
import beast.base.util.Randomizer;
import beast.pkgmgmt.BEASTClassLoader;
import java.io.File;

/** Runs many analyses in one stock BEAST, which saves a start for each. */
public final class Batch {
    public static void main(String[] arguments) throws Exception {
        BEASTClassLoader.addServices(arguments[0]);
        Logger.FILE_MODE = Logger.LogFileMode.overwrite;
        for (int index = 1; index < arguments.length; index++) {
            Randomizer.setSeed(1);
            var run = new XMLParser().parseFile(new File(arguments[index]));
            run.setStateFile(arguments[index] + ".state", false);
            run.run();
        }
    }
}
