package gainkeeper;

import beast.base.core.BEASTInterface;
import beast.base.core.Log;
import beast.base.evolution.operator.TipDatesRandomWalker;
import beast.base.inference.Operator;
import beast.base.inference.OperatorSchedule;
import java.lang.reflect.Field;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** All of a schedule's operators, also those inside others, as the service is told of them. */
final class Operators {
    final Map<Operator, Lease> leases = new LinkedHashMap<>();
    /** How often the schedule itself picks each. */
    final Map<Operator, Double> declared = new LinkedHashMap<>();
    final JSONArray configuration = new JSONArray();

    private final OperatorSchedule schedule;
    private final JSONObject targets;
    private final Set<String> ids = new HashSet<>();

    /** The schedule must have shared out its subschedules' weights. */
    Operators(OperatorSchedule schedule, JSONObject targets) throws JSONException {
        this.schedule = schedule;
        this.targets = targets;
        for (int index = 0; index < schedule.operators.size(); index++) {
            double share = schedule.getNormalizedWeights()[index];
            declared.merge(schedule.operators.get(index), share > 0 ? share : 0, Double::sum);
        }
        for (Operator operator : schedule.operators) {
            enlist(operator, isFixedBySubschedule(operator));
        }
    }

    private boolean isFixedBySubschedule(Operator operator) {
        return schedule.subschedulesInput.get().stream().anyMatch(
                sub -> !sub.isAutoOptimise() && sub.operatorsInput.get().contains(operator));
    }

    private void enlist(Operator operator, boolean fixed) throws JSONException {
        if (leases.containsKey(operator)) {
            return;
        }
        String id = operator.getID() == null ? operator.getClass().getSimpleName() : operator.getID();
        id = ids.add(id) ? id : id + " #" + leases.size();
        JSONObject config = new JSONObject().put("id", id).put("weight", declared.getOrDefault(operator, 0.0));
        boolean tuned = !fixed && new SizeProbe(operator).describe(config);
        if (tuned) {
            config.putOpt("target_acceptance", target(operator));
            config.putOpt("type", isCore(operator) ? operator.getClass().getName() : null);
        }
        if (!fixed) {
            operator.setOperatorSchedule(schedule); // Also for one that a subschedule had.
        }
        if (operator instanceof TipDatesRandomWalker walker) {
            stopReflecting(walker);
        }
        configuration.put(config);
        leases.put(operator, new Lease(id, operator, tuned));
        for (BEASTInterface input : operator.listActiveBEASTObjects()) {
            if (input instanceof Operator inner) {
                enlist(inner, fixed);
            }
        }
    }

    /** Null leaves it to the type. */
    private Double target(Operator operator) throws JSONException {
        String name = operator.getClass().getName();
        if (targets.has(name)) {
            return targets.getDouble(name);
        }
        return isCore(operator) ? null : (Double) operator.getTargetAcceptanceProbability();
    }

    private static boolean isCore(Operator operator) {
        return operator.getClass().getName().startsWith("beast.base.");
    }

    /** A step that is reflected at the parent and again at 0 has no way back. No input stops it. */
    private static void stopReflecting(TipDatesRandomWalker walker) {
        try {
            Field reflecting = TipDatesRandomWalker.class.getDeclaredField("reflectValue");
            reflecting.setAccessible(true);
            reflecting.setBoolean(walker, false);
        } catch (ReflectiveOperationException cause) {
            throw new IllegalStateException("This schedule needs BEAST 2.7", cause);
        }
        Log.warning("Repaired " + walker.getName() + ": it rejects a date beyond the parent's, "
                + "because reflecting a wide step is not exact.");
    }
}
