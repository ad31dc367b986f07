# A configuration as R users write it, in the form that the service reads.

SECTIONS <- c("operators", "statistics", "regressions", "covariances")

gk_saem_gain <- function(exploration, burn_in = 0, exponent = 1) {
  constant <- function(steps, value) {
    list(steps = steps, gain = list(kind = "constant", value = value))
  }
  smoothing <- list(gain = list(kind = "power", exponent = exponent))
  list(kind = "piecewise", phases = list(constant(burn_in, 0), constant(exploration, 1), smoothing))
}

prepare_config <- function(config) {
  for (section in intersect(SECTIONS, names(config))) {
    config[[section]] <- lapply(with_ids(config[[section]], section), prepare_part, section)
  }
  if ("schedule" %in% names(config)) config$schedule <- as_object(config$schedule)
  as_object(keep_arrays(config))
}

# In a named list of parts, the names are the ids.
with_ids <- function(parts, section) {
  if (is.data.frame(parts) || !all(vapply(parts, is.list, TRUE))) {
    fail(sprintf("`%s` must be a list of lists, such as list(list(id = \"a\", ...)).", section))
  }
  for (place in which(nzchar(names(parts)))) {
    if (is.null(parts[[place]][["id"]])) parts[[place]]$id <- names(parts)[place]
  }
  unname(parts)
}

prepare_part <- function(part, section) {
  if (section == "operators" && any(c("covariance", "size") %in% names(part))) {
    fail(paste(
      "This package does not record for an operator with a `covariance` or a `size`.",
      "Use an entry in `covariances`, or an operator for each value."
    ))
  }
  start <- part[["start"]]
  if (is.null(start) || is.list(start) && !is.data.frame(start)) {
    return(part)
  }
  numbers <- plain_numbers(start, sprintf("The `start` of '%s'", toString(part[["id"]])))
  part$start <- if (section == "statistics" && !inherits(start, "AsIs")) numbers else I(numbers)
  if (section == "statistics" && is.null(part[["names"]])) part$names <- flat_names(start)
  part
}

# R cannot tell a number from a vector of length 1, but these fields are always arrays.
keep_arrays <- function(node) {
  for (place in seq_along(node)) {
    if (is.list(node[[place]])) {
      node[[place]] <- keep_arrays(node[[place]])
    } else if (length(node[[place]]) && isTRUE(names(node)[place] %in% c("names", "values"))) {
      node[[place]] <- I(unname(node[[place]]))
    }
  }
  node
}
