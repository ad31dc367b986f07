"""Nested least-squares fits, and the order that each criterion picks among them."""

from collections.abc import Iterator
from itertools import pairwise
from math import isfinite, log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gainkeeper.errors import info, invalid, warning
from gainkeeper.estimators.regression.rows import as_arrays
from gainkeeper.estimators.regression.significance import LAGS, in_own_units, whiteness
from gainkeeper.numerics.arrays import Floats, scaled_columns
from gainkeeper.schemas import limits
from gainkeeper.schemas.findings import FieldPath, Finding
from gainkeeper.schemas.orders import OrderChoice, OrderFit, OrderRequest, OrderTable

_COLLINEAR = 1e-11
_EXACT_FIT = 1e-24
"""Below this D² is rounding error, which must not decide between models."""


def compare_orders(request: OrderRequest) -> OrderTable:
    is_series = request.series is not None
    intercept = is_series if request.intercept is None else request.intercept
    x_path, y_path = (("series",), ("series",)) if is_series else (("x",), ("y",))
    x, y = _regressors(request, intercept)
    if not y.any():
        raise invalid("invalid_value", y_path, "Every response is 0, so there is nothing to fit.")

    x = np.column_stack([np.ones(len(y)), x]) if intercept else x
    (x, x_units), (y, y_unit) = scaled_columns(x), in_own_units(y)
    solutions, redundant = _nested_solutions(x, y)

    fits = []
    for size, solution in enumerate(solutions, 1):
        with np.errstate(over="ignore"):
            coefficients = solution[:size] * y_unit / x_units[:size]
        fit = _fit(size - intercept, coefficients, y - x[:, :size] @ solution[:size], y, y_unit)
        if not (isfinite(fit.mse) and np.isfinite(coefficients).all()):
            raise invalid("overflow", y_path, "The fit overflows a double. Rescale the data.")
        fits.append(fit)
    choice = _choose(fits)
    findings = [
        *_check_columns([size - intercept for size in redundant], x_path),
        *_check_choice(choice.bic, choice.bic + intercept, len(y), request.max_order),
    ]
    return OrderTable(rows=len(y), orders=fits, choice=choice, findings=findings)


def _regressors(request: OrderRequest, intercept: bool) -> tuple[Floats, Floats]:
    if request.series and request.max_order:
        _require_size(
            len(request.series) - request.max_order, request.max_order, intercept, ("max_order",)
        )
        windows = sliding_window_view(np.array(request.series), request.max_order + 1)
        return windows[:, -2::-1], windows[:, -1]
    assert request.x and request.y
    columns = len(request.x[0])
    if not 1 <= columns <= limits.DIMENSION:
        message = f"This row has {columns:,} regressors. Give between 1 and {limits.DIMENSION}."
        raise invalid("limit_exceeded" if columns else "wrong_shape", ("x", 0), message)
    _require_size(len(request.x), columns, intercept, ("x",))
    return as_arrays(request.x, request.y, columns)


def _require_size(rows: int, order: int, intercept: bool, path: FieldPath) -> None:
    if rows <= order + intercept:
        raise invalid(
            "too_few_rows",
            path,
            f"The largest model has {order + intercept} parameters but only {max(rows, 0)} rows "
            "to fit. Send more data, or compare fewer orders.",
        )
    if rows * order > limits.ORDER_CELLS:
        raise invalid(
            "limit_exceeded",
            path,
            f"{rows:,} rows of {order} regressors are more than {limits.ORDER_CELLS:,} numbers. "
            "Send less data, or compare fewer orders.",
        )


def _nested_solutions(x: Floats, y: Floats) -> tuple[Floats, list[int]]:
    """Row p − 1 fits the first p columns. Also the p whose column adds nothing, and gets 0.

    One QR factorisation shrinks the data to a triangle with the same inner products. Gram–Schmidt
    on that can pass over a redundant column, which would derail the triangle's own later rows.
    """
    triangle = np.asarray(np.linalg.qr(np.column_stack([x, y]), mode="r"))
    size = x.shape[1]
    basis, recipes = np.zeros((size, size + 1)), np.zeros((size, size))
    redundant = []
    for index, column in enumerate(triangle.T[:size]):
        direction, recipe = column.copy(), np.eye(1, size, index)[0]
        for _ in range(2):  # The second pass removes the first one's rounding error.
            overlaps = basis @ direction
            direction -= overlaps @ basis
            recipe -= overlaps @ recipes
        length = np.linalg.norm(direction)
        if length > _COLLINEAR * np.linalg.norm(column):
            basis[index], recipes[index] = direction / length, recipe / length
        else:
            redundant.append(index + 1)
    shares = basis @ triangle[:, size]
    return np.cumsum(shares[:, None] * recipes, axis=0), redundant


def _fit(order: int, coefficients: Floats, residuals: Floats, y: Floats, unit: float) -> OrderFit:
    rows, parameters, squares = len(y), len(coefficients), float(residuals @ residuals)
    relative = max(squares / float(y @ y), _EXACT_FIT)
    testable = rows > LAGS and relative > _EXACT_FIT
    return OrderFit(
        order=order,
        parameters=parameters,
        coefficients=coefficients.tolist(),
        mse=squares / rows * unit * unit,
        relative_mse=relative,
        cost=parameters * relative,
        aic=rows * log(relative) + 2 * parameters,
        bic=rows * log(relative) + parameters * log(rows),
        ljung_box=whiteness(residuals).statistic if testable else None,
    )


def _choose(fits: list[OrderFit]) -> OrderChoice:
    stops = (fit for fit, larger in pairwise(fits) if larger.cost >= fit.cost)
    return OrderChoice(
        cost_rule=next(stops, fits[-1]).order,
        aic=min(fits, key=lambda fit: fit.aic).order,
        bic=min(fits, key=lambda fit: fit.bic).order,
    )


def _check_columns(redundant: list[int], path: FieldPath) -> Iterator[Finding]:
    if redundant:
        others = f" In all, {len(redundant)} regressors are so." if redundant[1:] else ""
        yield warning(
            "collinear",
            path,
            f"The regressor that order {redundant[0]} adds is empty or a combination of those "
            f"before it. Its coefficient is set to 0. Leave it out.{others}",
        )


def _check_choice(
    order: int, parameters: int, rows: int, max_order: int | None
) -> Iterator[Finding]:
    if 2 * parameters > rows:
        yield warning(
            "few_rows",
            ("max_order" if max_order else "x",),
            f"BIC picks {parameters} parameters for only {rows} rows. So large a model can win by "
            "fitting the noise. Send more data, or compare fewer orders.",
        )
    elif order == max_order:
        message = f"BIC picks the largest order tried, {order}. Raise it to see past that."
        yield info("order_at_limit", ("max_order",), message)
