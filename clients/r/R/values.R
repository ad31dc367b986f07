# What the service last said of a part of the run.

gk_value <- function(run, id, section = NULL, averaged = FALSE) {
  operator <- run$operators[[id]]
  if (!is.null(operator) && (is.null(section) || section == "operators")) {
    return(if (averaged) operator$averaged else operator$value)
  }
  sections <- if (is.null(section)) SECTIONS else match.arg(section, SECTIONS)
  part <- part_of(run, sections, id)
  switch(Find(function(name) id %in% names(run[[name]]), sections),
    statistics = {
      value <- from_nested(part[[if (averaged) "averaged_value" else "value"]])
      with_labels(value, run$labels[[id]])
    },
    regressions = from_nested(part$coefficients),
    covariances = from_nested(part$factor)
  )
}

part_of <- function(run, sections, id) {
  parts <- do.call(c, unname(mget(sections, run)))
  if (!is.character(id) || length(id) != 1 || !id %in% names(parts)) {
    kind <- if (length(sections) > 1) "part" else sub("s$", "", sections)
    known <- toString(names(parts), width = 200)
    fail(sprintf("The run has no %s '%s'. It has: %s.", kind, toString(id), known))
  }
  parts[[id]]
}
