"""The choice of a linear model's order."""

from fastapi import APIRouter, Request, Response

from gainkeeper.api.body import answer, json_body, keeper_of
from gainkeeper.api.openapi import documented
from gainkeeper.estimators.regression.order import compare_orders
from gainkeeper.schemas.orders import OrderRequest, OrderTable

router = APIRouter(prefix="/v1", tags=["Regressions"])

_EXAMPLES = {
    "A series": {
        "series": [0.1, 1.2, 1.5, 0.8, -0.4, -1.3, -1.2, -0.3, 0.9, 1.4, 1.0, 0.0, -1.1, -1.4],
        "max_order": 3,
    },
    "Columns": {
        "x": [[1, 0, 0], [1, 1, 1], [1, 2, 4], [1, 3, 9], [1, 4, 16], [1, 5, 25]],
        "y": [1.1, 2.9, 5.2, 6.8, 9.1, 11.0],
    },
}


@router.post("/regressions/order", **documented(OrderRequest, OrderTable, examples=_EXAMPLES))
async def model_order(request: Request) -> Response:
    """Fit nested linear models, and see which order BIC, AIC and the cost rule pick."""
    body = await json_body(request)
    return answer(await keeper_of(request).compute_long(compare_orders, OrderRequest, body))
