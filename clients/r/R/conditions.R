# Errors, and findings as warnings.

fail <- function(message, class = NULL, ...) {
  stop(errorCondition(message, ..., class = c(class, "gainkeeper_error")))
}

findings_frame <- function(findings) {
  fields <- c(severity = "severity", code = "code", path = "path", message = "message")
  as.data.frame(lapply(fields, function(field) vapply(findings, `[[`, "", field)))
}

describe <- function(findings) {
  place <- ifelse(nzchar(findings$path), paste0(findings$path, ": "), "")
  sprintf("%s%s [%s]", place, findings$message, findings$code)
}

# An info becomes a message.
signal_findings <- function(findings) {
  for (row in split(findings, seq_len(nrow(findings)))) {
    if (row$severity == "info") {
      message(describe(row))
    } else {
      class <- "gainkeeper_warning"
      warning(warningCondition(describe(row), code = row$code, path = row$path, class = class))
    }
  }
}
