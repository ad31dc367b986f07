new_name <- function() basename(tempfile("run ."))
average <- list(kind = "power", exponent = 1)
open_statistic <- function(...) {
  gk_open(new_name(), list(statistics = list(s = list(gain = average, ...))))
}
report <- function(run, x) gk_value(gk_report(run, list(s = x)), "s")

# Every bit, name and shape comes back.
set.seed(1)
cube <- array(rnorm(24), 2:4, list(c("a", "b"), NULL, letters[1:4]))
wide <- matrix(1:6 / 7, 2, dimnames = list(c("ka", "V"), c("x", "y", "z")))
doubles <- c(pi, 1 / 3, 1e-300, -1e300, 1e5, 2^53 + 2, rnorm(200) * 10^runif(200, -20, 20))
beta <- structure(1, names = "\u03b2")
for (x in list(0.1, beta, c(ka = 1, V = 2), doubles, matrix(5), matrix(1:3 / 7), wide, cube)) {
  expect_identical(report(open_statistic(), x), x)
}
run <- open_statistic(start = I(0))
expect_identical(report(run, 2L), 2)
expect_identical(run$statistics$s$value, list(2))

# Numbers are matched by name, and the service learns the names of a start.
run <- open_statistic(start = c(ka = 0, V = 0))
expect_identical(report(run, c(V = 2, ka = 1)), c(ka = 1, V = 2))
expect_identical(report(run, c(3, 4)), c(ka = 2, V = 3))
expect_error(report(run, c(ka = 1, CL = 2)), "has the names ka, CL, but needs ka, V")
run <- open_statistic(start = 0 * wide)
expect_identical(report(run, wide[2:1, 3:1]), wide)
stored <- gk_request("GET", paste0("/v1/runs/", curl::curl_escape(run$name)))$statistics$s
expect_identical(stored$names[[2]], "ka:y")
expect_identical(stored$value[[1]][[2]], wide["ka", "y"])
expect_identical(report(open_statistic(names = "only"), 1), c(only = 1))

# Bad data is named, and changes nothing.
run <- open_statistic(average_from = 1)
expect_null(gk_value(run, "s"))
expect_error(report(run, c(1, NA)), "'s' must be numbers")
expect_error(gk_report(run, list(t = 1)), "no statistic 't'. It has: s")
expect_error(gk_report(run, list(1)), "one entry for each id")
report(run, 2)
expect_error(report(run, c(1, 2)), "wrong_shape", class = "gainkeeper_refused")
expect_identical(report(run, 4), 3)
expect_identical(gk_value(run, "s", averaged = TRUE), 2.5)
expect_error(gk_open(new_name(), list(operators = list(id = "w"))), "list of lists")
expect_error(gk_open(new_name(), list(operators = list(w = list(size = 2)))), "does not record")

# Vectors of length 1 stay arrays where the service needs one.
run <- gk_open(new_name(), list(
  statistics = list(s = list(gain = list(kind = "values", values = 1))),
  regressions = list(
    r = list(method = "rls", dimension = 1, start = 0),
    q = list(method = "rls", dimension = 2)
  ),
  covariances = list(c = list(dimension = 2))
)) |> suppressWarnings()
x <- cbind(1, rnorm(50))
y <- x %*% c(2, 3) + rnorm(50)
gk_report(run, regressions = list(r = list(x = 2, y = 6), q = list(x = x, y = y)))
gk_report(run, covariances = list(c = 1:2))
expect_equal(gk_value(run, "r"), 3, tolerance = 1e-3)
expect_equal(gk_value(run, "q"), unname(qr.solve(x, y)[, 1]), tolerance = 1e-3)
covariance <- matrix(c(1, 1, 1, 4), 2)
gk_report(run, covariances = list(c = matrix(rnorm(4000), ncol = 2) %*% chol(covariance)))
expect_equal(tcrossprod(gk_value(run, "c")), covariance, tolerance = 0.15)
