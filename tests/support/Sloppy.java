package sloppy;

import beast.base.core.Description;
import beast.base.evolution.operator.ScaleOperator;

@Description("A package's scaler. With the id 'wrong', it leaves out the Hastings ratio")
public class Sloppy extends ScaleOperator {
    @Override
    public double proposal() {
        double right = super.proposal();
        return getID().equals("wrong") && Double.isFinite(right) ? 0 : right;
    }
}
