new_name <- function() basename(tempfile("run"))
stored <- function(run) gk_request("GET", paste0("/v1/runs/", run$name))
walk <- list(operators = list(list(id = "w", type = "random_walk", dimension = 1)))

sample_normal <- function(run, x, proposals, width = 1) {
  for (i in seq_len(proposals)) {
    y <- rnorm(1, x, gk_value(run, "w"))
    log_alpha <- (x^2 - y^2) / (2 * width^2)
    accepted <- log(runif(1)) < log_alpha
    if (accepted) x <- y
    gk_record(run, "w", log_alpha, accepted)
  }
  x
}

# A normal walk on a normal target accepts (2 / pi) * atan(2 / step).
set.seed(1)
run <- gk_open(new_name(), walk)
sample_normal(run, 0, 20000, width = 1e-5)
gk_close(run)
expect_equal(gk_value(run, "w") / 1e-5, 2 / tan(0.44 * pi / 2), tolerance = 0.1)
expect_equal(stored(run)$operators$w$proposals, 20000)
expect_true(run$sequence < 200)
expect_equal(length(stored(run)$chains), 0)
expect_error(gk_record(run, "w", 0, TRUE), "closed")
expect_error(gk_open(run$name, walk), class = "gainkeeper_refused")

# A checkpoint within a lease goes on with identical results, and takes no random number.
run <- gk_open(new_name(), walk)
x <- sample_normal(run, 0, 777)
seed <- .Random.seed
checkpoint <- unserialize(serialize(gk_checkpoint(run), NULL))
expect_true(checkpoint$operators$w$proposals > 0)
unbroken <- c(sample_normal(run, x, 500), gk_value(run, "w"))
assign(".Random.seed", seed, globalenv())
expect_silent(run <- gk_open(run$name, walk, checkpoint = checkpoint))
expect_identical(c(sample_normal(run, x, 500), gk_value(run, "w")), unbroken)

# Once another chain has reported, the chain rejoins, and its pending counts are not sent twice.
gk_close(run)
other <- gk_open(run$name, walk, mode = "resume", chain = 1) |> suppressMessages()
gk_close(gk_record(other, "w", c(0, -1, -Inf), c(TRUE, FALSE, FALSE)))
expect_message(run <- gk_open(run$name, walk, checkpoint = checkpoint), "rejoined")
expect_equal(stored(gk_close(run))$operators$w$proposals, 777 + 500 + 3)
foreign <- gk_close(gk_record(gk_open(new_name(), walk), "w", 0, TRUE))
expect_error(gk_open(foreign$name, walk, checkpoint = checkpoint), "foreign_snapshot")

# A job that picks up the save of a running chain does not rewind it.
pool <- lapply(0:1, function(chain, name) {
  suppressMessages(gk_open(name, walk, mode = "either", chain = chain))
}, new_name())
checkpoint <- gk_checkpoint(pool[[1]])
gk_record(pool[[1]], "w", rep(0, 500), rep(TRUE, 500))
expect_message(gk_open(pool[[1]]$name, walk, chain = 2, checkpoint = checkpoint), "rejoined")
expect_equal(stored(gk_close(pool[[1]]))$operators$w$proposals, 500)

# NaN counts as a rejection, with one warning. A frozen value stays.
run <- gk_open(new_name(), walk)
expect_warning(gk_record(run, "w", c(NaN, 0), c(NA, TRUE)), "count as rejections")
expect_silent(gk_record(run, "w", NaN, NA))
expect_error(gk_record(run, "w", c(0, 0), TRUE), "for each proposal")
frozen <- gk_value(gk_freeze(run, "w"), "w")
expect_equal(stored(run)$operators$w[c("proposals", "accepted")], list(proposals = 3, accepted = 1))
sample_normal(run, 0, 300)
expect_identical(gk_value(gk_close(run), "w"), frozen)

dual_averaging <- list(value = 1, gain = list(kind = "dual_averaging"))
run <- gk_open(new_name(), list(operators = list(w = dual_averaging)))
expect_warning(gk_record(run, "w", 0.3, FALSE), "Is it a probability")
expect_equal(gk_value(gk_restart(run, c(w = 0.25)), "w"), 0.25)
if (.Platform$OS.type == "unix") {
  child <- parallel::mcparallel(tryCatch(gk_record(run, "w", 0, TRUE), error = conditionMessage))
  expect_true(grepl("another process", parallel::mccollect(child)[[1]]))
}

# Findings are warnings.
short <- list(statistics = list(s = list(gain = gk_saem_gain(5))))
expect_warning(run <- gk_open(new_name(), short), "short_exploration", class = "gainkeeper_warning")
for (k in 1:60) gk_report(run, list(s = c(ka = k + rnorm(1))))
expect_true("still_drifting" %in% suppressWarnings(gk_diagnostics(run))$code)
