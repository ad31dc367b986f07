# Judging a finished SAEM fit.

gk_check <- function(trace, exploration = NULL, service = gk_service(retry_for = 0)) {
  own <- NULL
  if (inherits(trace, "SaemixObject")) {
    own <- trace@options$nbiter.saemix[1]
    trace <- trace@results@allpar
  } else if (inherits(trace, "nlmixr2FitCore")) {
    own <- trace$saemControl$mcmc$niter[1]
    if (is.null(own)) fail("This nlmixr2 fit was not made with est = \"saem\".")
    trace <- trace$parHist
  }
  if (is.data.frame(trace) || is.matrix(trace)) {
    file <- tempfile("trace", fileext = ".csv")
    on.exit(unlink(file))
    utils::write.csv(as.data.frame(trace), file, row.names = FALSE, fileEncoding = "UTF-8")
  } else if (is.character(trace) && length(trace) == 1 && utils::file_test("-f", trace)) {
    file <- trace
  } else {
    fail("`trace` must be a data frame, a matrix, a saemix or nlmixr2 fit, or a file that exists.")
  }

  form <- list(files = curl::form_file(file))
  if (length(exploration <- c(exploration, own))) {
    form$exploration <- format(exploration[1], scientific = FALSE)
  }
  fit <- request(service, "POST", "/v1/checks", form = form, field = "checked")$data
  if (fit$checked != "saem_fit") fail("This file is not the trace of a SAEM fit.")

  column <- function(field, kind, read = identity) {
    vapply(fit$parameters, function(parameter) read(parameter[[field]]), kind)
  }
  parameters <- data.frame(
    parameter = column("name", ""),
    value = column("value", 0),
    noise = column("noise", 0, function(noise) c(noise, NA_real_)[1]),
    fixed = column("fixed", TRUE),
    signs = column("signs", "", function(codes) toString(unlist(codes)))
  )
  findings <- findings_frame(fit$findings)
  signal_findings(findings)
  structure(parameters, findings = findings)
}
