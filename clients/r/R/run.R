# An open chain: opening, saving and closing it.

gk_open <- function(name, config, mode = c("create", "resume", "either"), chain = "0",
                    checkpoint = NULL, rewind = c("own", "all"), on_change = c("refuse", "switch"),
                    start_from = NULL, service = gk_service()) {
  prepared <- prepare_config(config)
  on_change <- match.arg(on_change)
  chain <- format(chain, scientific = FALSE)
  opened <- if (is.null(checkpoint)) {
    query <- list(mode = match.arg(mode), on_change = on_change, start_from = start_from)
    request(service, "PUT", run_path(name), to_json(prepared), query, field = "identity")$data
  } else {
    query <- list(as_chain = chain, rewind = match.arg(rewind), on_change = on_change)
    restore(service, name, prepared, checkpoint, query)
  }

  run <- structure(new.env(parent = emptyenv()), class = "gk_run")
  run$service <- service
  run$name <- name
  run$chain <- chain
  run$identity <- opened$identity
  run$process <- Sys.getpid()
  path <- run_path(name, "chains", run$chain)
  view <- request(service, "PUT", path, query = expected(run), field = "writer")$data
  run$writer <- view$writer
  run$sequence <- 0
  run$operators <- lapply(view$operators, function(progress) as.environment(NO_COUNTS))
  run$labels <- statistics_labels(view$statistics, config, checkpoint)
  adopt(run, view)

  findings <- findings_frame(opened$findings)
  # A chain that rejoined may have reported the checkpoint's pending counts since.
  if (!is.null(checkpoint) && !"rejoined" %in% findings$code) {
    switched <- any(c("gain_changed", "setting_changed") %in% findings$code)
    for (id in intersect(names(checkpoint$operators), names(run$operators))) {
      saved <- checkpoint$operators[[id]]
      list2env(if (switched) saved[COUNTS] else saved, run$operators[[id]])
    }
  }
  run$seen <- vapply(view$findings, function(finding) paste(finding$code, finding$path), "")
  signal_findings(findings[findings$code != "start_ignored" | is.null(checkpoint), ])
  run
}

restore <- function(service, name, config, checkpoint, query) {
  if (!inherits(checkpoint, "gk_checkpoint")) fail("`checkpoint` must come from gk_checkpoint().")
  # Not from R's generator, whose state belongs to the sampler.
  query$request_id <- paste0(basename(tempfile("")), format(Sys.time(), "%s%OS6"))
  query$chain <- checkpoint$chain
  body <- list(config = config, snapshot = structure(checkpoint$snapshot, class = "json"))
  request(service, "POST", run_path(name, "restore"), to_json(body), query, field = "identity")$data
}

# By id. The service's names serve for a vector, but only R knows those of a matrix.
statistics_labels <- function(statistics, config, checkpoint) {
  labels <- as.list(checkpoint$labels)
  for (part in with_ids(config[["statistics"]], "statistics")) {
    given <- statistics[[part$id]]$names
    if (length(dim(part[["start"]])) > 1) {
      labels[[part$id]] <- labels_of(part[["start"]])
    } else if (!is.null(given) && length(labels[[part$id]]) < 2) {
      labels[[part$id]] <- list(unlist(given))
    }
  }
  labels
}

expected <- function(run) list(identity = run$identity, writer = run$writer)

require_open <- function(run) {
  if (!inherits(run, "gk_run")) fail("`run` must come from gk_open().")
  if (run$process != Sys.getpid()) {
    fail(paste(
      "This run was opened by another process. In a forked child, call gk_open() with",
      "mode = \"resume\" and a `chain` of its own. To continue from a save, use gk_checkpoint()."
    ))
  }
  if (is.null(run$writer)) fail("This run is closed. Open it again with mode = \"resume\".")
}

gk_checkpoint <- function(run) {
  require_open(run)
  finish_in_flight(run)
  path <- run_path(run$name, "snapshot")
  # The snapshot stays text, so that R changes none of its numbers and shapes.
  snapshot <- request(run$service, "GET", path, query = expected(run), field = "format")$text
  operators <- lapply(run$operators, function(operator) mget(c(COUNTS, "value", "lease"), operator))
  saved <- list(snapshot = snapshot, chain = run$chain, operators = operators, labels = run$labels)
  structure(saved, class = "gk_checkpoint")
}

gk_freeze <- function(run, operators = NULL, covariances = NULL) {
  named <- Filter(Negate(is.null), list(operators = operators, covariances = covariances))
  change_run(run, "freeze", as_object(lapply(named, as.list)))
}

gk_restart <- function(run, operators) {
  change_run(run, "restarts", list(operators = lapply(as.list(operators), \(v) if (!is.na(v)) v)))
}

change_run <- function(run, route, body) {
  flush_counts(run)
  path <- run_path(run$name, route)
  view <- request(run$service, "POST", path, to_json(body), expected(run), field = "revision")$data
  adopt(run, view)
  invisible(run)
}

gk_diagnostics <- function(run) {
  path <- run_path(run$name, "diagnostics")
  findings <- findings_frame(request(run$service, "GET", path, field = "findings")$data$findings)
  signal_findings(findings)
  invisible(findings)
}

gk_close <- function(run) {
  if (!is.null(run$writer)) {
    flush_counts(run)
    path <- run_path(run$name, "chains", run$chain)
    request(run$service, "DELETE", path, query = list(writer = run$writer))
    run$writer <- NULL
  }
  invisible(run)
}

print.gk_run <- function(x, ...) {
  state <- if (is.null(x$writer)) "closed" else "open"
  cat(sprintf("<Gainkeeper run '%s', chain '%s', %s>\n", x$name, x$chain, state))
  invisible(x)
}
