# Counting proposals, and sending reports so that each counts once.

COUNTS <- c("proposals", "accepted", "acceptance")
NO_COUNTS <- list(proposals = 0, accepted = 0, acceptance = 0)

gk_record <- function(run, id, log_alpha, accepted) {
  require_open(run)
  operator <- run$operators[[id]]
  if (is.null(operator)) part_of(run, "operators", id)
  if (length(log_alpha) != length(accepted) || !is.numeric(log_alpha) || !is.logical(accepted)) {
    fail("Give one number in `log_alpha` and one TRUE or FALSE in `accepted` for each proposal.")
  }
  if (anyNA(log_alpha) || anyNA(accepted)) {
    failed <- is.na(log_alpha) | is.na(accepted)
    log_alpha[failed] <- -Inf
    accepted[failed] <- FALSE
    warn_once(run, id, "a result is NA or NaN. Such proposals count as rejections.")
  }
  if (any(log_alpha > 0 & !accepted)) {
    warn_once(run, id, "a proposal with `log_alpha` above 0 was rejected. Is it a probability?")
  }
  log_alpha[log_alpha > 0] <- 0
  suspendInterrupts({
    operator$proposals <- operator$proposals + length(accepted)
    operator$accepted <- operator$accepted + sum(accepted)
    operator$acceptance <- operator$acceptance + sum(exp(log_alpha))
  })
  if (operator$proposals >= operator$lease) flush_counts(run)
  invisible(run)
}

warn_once <- function(run, id, problem) {
  message <- sprintf("'%s': %s", id, problem)
  if (!message %in% run$seen) {
    run$seen <- c(run$seen, message)
    warning(message, call. = FALSE)
  }
}

gk_report <- function(run, statistics = list(), regressions = list(), covariances = list()) {
  require_open(run)
  data <- list(statistics = statistics, regressions = regressions, covariances = covariances)
  finish_in_flight(run)
  if (!identical(run$unreturned, data)) send_report(run, estimates_of(run, data), data)
  run$unreturned <- NULL
  signal_new_findings(run)
  invisible(run)
}

estimates_of <- function(run, data) {
  encoders <- list(statistics = observation_of, regressions = rows_of, covariances = draws_of)
  given <- lapply(Filter(length, data), as.list)
  Map(function(parts, section) {
    ids <- names(parts)
    if (is.null(ids) || anyDuplicated(ids)) {
      fail(sprintf("`%s` needs one entry for each id, such as list(a = ...).", section))
    }
    Map(function(x, id) encoders[[section]](x, id, part_of(run, section, id), run), parts, ids)
  }, given, names(given))
}

observation_of <- function(x, id, statistic, run) {
  what <- sprintf("The statistic '%s'", id)
  if (is.null(statistic[["value"]]) && length(labels_of(x)) > length(run$labels[[id]])) {
    run$labels[[id]] <- labels_of(x) # The first observation gives the names that are missing.
  }
  numbers <- plain_numbers(in_order_of(x, run$labels[[id]], what), what)
  if (is.list(statistic[["value"]])) numbers <- I(numbers)
  list(iteration = statistic$count + 1, observations = list(numbers))
}

rows_of <- function(rows, id, regression, run) {
  if (!is.list(rows)) fail(sprintf("Give the rows of '%s' as list(x = ..., y = ...).", id))
  x <- plain_numbers(rows[["x"]], sprintf("`x` of '%s'", id))
  y <- plain_numbers(rows[["y"]], sprintf("`y` of '%s'", id))
  list(x = as_rows(x, length(regression$coefficients)), y = I(as.vector(y)))
}

draws_of <- function(draws, id, covariance, run) {
  draws <- plain_numbers(draws, sprintf("The draws of '%s'", id))
  list(draws = as_rows(draws, length(covariance$factor)))
}

# A vector is one row, or in one dimension a column.
as_rows <- function(x, dimension) {
  if (is.matrix(x)) x else if (dimension == 1) matrix(x) else t(x)
}

flush_counts <- function(run) {
  require_open(run)
  finish_in_flight(run)
  if (any(vapply(run$operators, `[[`, 0, "proposals") > 0)) send_report(run)
  signal_new_findings(run)
}

# `data` is what gk_report() was given. It is kept until that call returns.
send_report <- function(run, estimates = list(), data = run$unreturned) {
  pending <- Filter(function(operator) operator$proposals > 0, run$operators)
  operators <- lapply(pending, function(operator) {
    list(
      proposals = operator$proposals, accepted = operator$accepted,
      mean_acceptance = min(1, operator$acceptance / operator$proposals), value = operator$value
    )
  })
  report <- list(writer = run$writer, sequence = run$sequence + 1, operators = as_object(operators))
  json <- to_json(c(report, estimates))
  suspendInterrupts({
    run$in_flight <- list(json = json, counts = lapply(pending, function(o) mget(COUNTS, o)))
    run$unreturned <- data
    for (operator in pending) list2env(NO_COUNTS, operator)
  })
  finish_in_flight(run)
}

# A report whose outcome is unknown must be repeated as it was, before any other.
finish_in_flight <- function(run) {
  report <- run$in_flight
  if (is.null(report)) {
    return()
  }
  response <- withCallingHandlers(
    request(run$service, "POST", run_path(run$name, "reports"), report$json, field = "revision"),
    # After any other refusal, such as of the token, an earlier attempt may have been applied.
    gainkeeper_refused = function(refusal) if (refusal$status %in% c(409, 413, 422)) take_back(run)
  )
  suspendInterrupts({
    run$in_flight <- NULL
    run$sequence <- run$sequence + 1
    adopt(run, response$data)
  })
}

take_back <- function(run) {
  suspendInterrupts({
    for (id in names(run$in_flight$counts)) {
      operator <- run$operators[[id]]
      list2env(Map(`+`, mget(COUNTS, operator), run$in_flight$counts[[id]]), operator)
    }
    run$in_flight <- run$unreturned <- NULL
  })
}

adopt <- function(run, response) {
  for (id in intersect(names(response$operators), names(run$operators))) {
    operator <- run$operators[[id]]
    # Proposals recorded during an outage must be reported with the value that they used.
    if (operator$proposals == 0) {
      progress <- response$operators[[id]]
      operator$value <- from_nested(progress[["value"]])
      operator$averaged <- from_nested(progress[["averaged_value"]])
      operator$lease <- progress$report_after
    }
  }
  for (section in SECTIONS[-1]) {
    parts <- as.list(run[[section]])
    parts[names(response[[section]])] <- response[[section]]
    run[[section]] <- parts
  }
  run$findings <- response$findings
}

# Not in adopt(): a handler of the warning may leave, and the report must be complete by then.
signal_new_findings <- function(run) {
  if (length(run$findings)) {
    findings <- findings_frame(run$findings)
    keys <- paste(findings$code, findings$path)
    new <- !keys %in% run$seen
    run$seen <- union(run$seen, keys)
    signal_findings(findings[new, ])
  }
}
