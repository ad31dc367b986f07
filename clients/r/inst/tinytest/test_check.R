# SAEM for a mean whose EM closes a tenth of the gap in each iteration.
fit <- function(exploration) {
  gains <- 1 / pmax(1, seq_len(exploration + 200) - exploration)
  step <- function(value, gain) value + gain * (0.1 * (5 - value) + rnorm(1, sd = 0.02))
  data.frame(mean = Reduce(step, gains, 0, accumulate = TRUE)[-1], known = 2)
}

set.seed(1)
trace <- fit(300)
expect_silent(gk_check(trace, exploration = 300))
result <- gk_check(trace, 300)
expect_equal(result$parameter, c("mean", "known"))
expect_equal(result$value, c(trace$mean[500], 2))
expect_equal(is.na(result$noise), c(FALSE, TRUE))
expect_equal(result$fixed, c(FALSE, TRUE))
expect_identical(gk_check(as.matrix(trace), 300), result)

expect_warning(gk_check(fit(10), 10), "exploration_too_short", class = "gainkeeper_warning")
result <- suppressWarnings(gk_check(fit(10), 10))
expect_equal(result$signs, c("exploration_too_short, still_drifting", ""))

file <- tempfile()
write.csv2(cbind(trace, phase = rep(1:2, c(300, 200))), file)
expect_equal(gk_check(file)$value, c(trace$mean[500], 2))
expect_error(gk_check(trace), "does not say where smoothing begins")
expect_error(gk_check("no such file"), "a file that exists")
