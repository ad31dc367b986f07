package gainkeeper;

import beast.base.core.BEASTObject;
import beast.base.core.Function;
import beast.base.core.Loggable;
import beast.base.evolution.tree.Node;
import beast.base.evolution.tree.Tree;
import beast.base.inference.Logger;
import beast.base.inference.MCMC;
import beast.base.inference.StateNode;
import beast.base.inference.util.ESS;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** What is watched: the trace log's columns, and as guards, the parts of the state that they hide. */
final class Quantities {
    /** The service's limits. */
    private static final int MOST = 2000, LONGEST_NAME = 190;
    private static final int PAIRS_OF_TAXA = 24, PER_UNLOGGED_PARAMETER = 8;

    private interface Reader {
        void read(double[] values, int from);
    }

    private record Source(Reader reader, int from, int to) {}

    private final List<Source> sources = new ArrayList<>();
    private final List<String> names = new ArrayList<>();
    private final int columns;
    private final int[] kept;
    private final double[] all;

    Quantities(MCMC mcmc) {
        Set<BEASTObject> logged = logged(mcmc);
        logged.forEach(this::addColumns);
        columns = names.size();
        List<StateNode> state = mcmc.startStateInput.get() == null
                ? List.of() : mcmc.startStateInput.get().stateNodeInput.get();
        long trees = state.stream().filter(Tree.class::isInstance).count();
        for (StateNode node : state) {
            if (node instanceof Tree tree) {
                addShape(tree);
                addPairs(tree, (int) Math.max(2, PAIRS_OF_TAXA / trees));
            } else if (!logged.contains(node)) {
                addElements(node, idOf(node), PER_UNLOGGED_PARAMETER);
            }
        }
        all = new double[names.size()];
        kept = evenlySpread(all.length, MOST);
    }

    int size() {
        return kept.length;
    }

    boolean hasColumns() {
        return columns > 0;
    }

    JSONArray configuration() throws JSONException {
        JSONArray configs = new JSONArray();
        Set<String> taken = new HashSet<>();
        for (int index : kept) {
            String name = names.get(index).replaceAll("\\p{Cntrl}", " ");
            name = name.substring(0, Math.min(name.length(), LONGEST_NAME));
            String id = !name.isEmpty() && taken.add(name) ? name : name + " #" + index;
            configs.put(new JSONObject().put("id", id).put("guard", index >= columns));
        }
        return configs;
    }

    void read(double[] values) {
        for (Source source : sources) {
            try {
                source.reader.read(all, source.from);
            } catch (RuntimeException unreadable) { // Such as a parameter that has shrunk.
                Arrays.fill(all, source.from, source.to, Double.NaN);
            }
        }
        for (int place = 0; place < kept.length; place++) {
            values[place] = all[kept[place]];
        }
    }

    /** In the trace files, or on the screen if there is none. */
    private static Set<BEASTObject> logged(MCMC mcmc) {
        Set<BEASTObject> inFiles = new LinkedHashSet<>(), onScreen = new LinkedHashSet<>();
        for (Logger logger : mcmc.loggersInput.get()) {
            if (logger.mode != Logger.LOGMODE.tree) {
                (logger.isLoggingToStdout() ? onScreen : inFiles).addAll(logger.loggersInput.get());
            }
        }
        Set<BEASTObject> logged = inFiles.isEmpty() ? onScreen : inFiles;
        logged.removeIf(item -> item instanceof Tree || item instanceof ESS);
        return logged;
    }

    /** Logging may change a package's object, and so the user's log. Those are only read. */
    private void addColumns(BEASTObject item) {
        if (!item.getClass().getName().startsWith("beast.base.")) {
            if (item instanceof Function function) {
                addElements(function, idOf(item), MOST);
            }
            return;
        }
        Loggable loggable = (Loggable) item;
        String[] header = printed(loggable::init);
        Reader parsing = (values, from) -> {
            String[] cells = printed(out -> loggable.log(0, out));
            for (int index = 0; index < header.length; index++) {
                values[from + index] = number(cells[index]);
            }
        };
        Reader direct = (values, from) -> {
            for (int index = 0; index < header.length; index++) {
                values[from + index] = ((Function) item).getArrayValue(index);
            }
        };
        double[] parsed = sample(parsing, header.length);
        if (parsed != null) {
            add(List.of(header), Arrays.equals(parsed, sample(direct, header.length)) ? direct : parsing);
        }
    }

    /** Null if it cannot be read that way. */
    private static double[] sample(Reader reader, int count) {
        try {
            double[] values = new double[count];
            reader.read(values, 0);
            return values;
        } catch (RuntimeException unreadable) {
            return null;
        }
    }

    private void addElements(Function function, String id, int most) {
        int[] elements = evenlySpread(function.getDimension(), most);
        List<String> ids = IntStream.of(elements)
                .mapToObj(element -> elements.length == 1 ? id : id + "." + (element + 1)).toList();
        add(ids, (values, from) -> {
            for (int index = 0; index < elements.length; index++) {
                values[from + index] = function.getArrayValue(elements[index]);
            }
        });
    }

    /** All the heights together drift slowly against a rate or a population size. */
    private void addShape(Tree tree) {
        String of = " of " + idOf(tree);
        add(List.of("sum of heights" + of, "sum of roots of heights" + of), (values, from) -> {
            values[from] = values[from + 1] = 0;
            for (int node = tree.getLeafNodeCount(); node < tree.getNodeCount(); node++) {
                double height = tree.getNode(node).getHeight();
                values[from] += height;
                values[from + 1] += Math.sqrt(Math.abs(height));
            }
        });
    }

    /** For fixed pairs of taxa, the height of their ancestor and the edges between them. */
    private void addPairs(Tree tree, int wanted) {
        int taxa = tree.getLeafNodeCount();
        Random random = new Random(1); // The same pairs after a resume.
        Set<List<Integer>> pairs = new LinkedHashSet<>();
        while (pairs.size() < Math.min(wanted, (long) taxa * (taxa - 1) / 2)) {
            pairs.add(random.ints(0, taxa).distinct().limit(2).sorted().boxed().toList());
        }
        for (List<Integer> pair : pairs) {
            int first = pair.get(0), second = pair.get(1);
            String of = "(%s, %s) in %s".formatted(
                    tree.getNode(first).getID(), tree.getNode(second).getID(), idOf(tree));
            add(List.of("height" + of, "edges" + of),
                    (values, from) -> meet(tree.getNode(first), tree.getNode(second), values, from));
        }
    }

    private static void meet(Node first, Node second, double[] values, int from) {
        int edges = 0;
        for (int deeper = depth(first) - depth(second); first != second; edges++) {
            if (deeper > 0) {
                first = first.getParent();
                deeper--;
            } else {
                second = second.getParent();
                deeper++;
            }
        }
        values[from] = first.getHeight();
        values[from + 1] = edges;
    }

    private static int depth(Node node) {
        int depth = 0;
        for (; !node.isRoot(); node = node.getParent()) {
            depth++;
        }
        return depth;
    }

    private void add(List<String> ids, Reader reader) {
        sources.add(new Source(reader, names.size(), names.size() + ids.size()));
        names.addAll(ids);
    }

    private static int[] evenlySpread(int count, int most) {
        int taken = Math.min(count, most);
        return IntStream.range(0, taken).map(index -> (int) ((long) index * count / taken)).toArray();
    }

    private static String[] printed(Consumer<PrintStream> printer) {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        printer.accept(new PrintStream(text));
        return text.size() == 0 ? new String[0] : text.toString().split("\t");
    }

    private static double number(String cell) {
        return cell.equals("true") ? 1 : cell.equals("false") ? 0 : Double.parseDouble(cell);
    }

    private static String idOf(BEASTObject object) {
        return Objects.requireNonNullElse(object.getID(), object.getClass().getSimpleName());
    }
}
