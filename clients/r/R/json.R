# Between R's values and JSON, with every bit of a double, and with names and shapes.

to_json <- function(data) {
  jsonlite::toJSON(exact(data), auto_unbox = TRUE, null = "null", json_verbatim = TRUE)
}

# jsonlite 1.8 writes at most 15 digits, whatever it is asked for, and a double needs 17.
exact <- function(x) {
  if (is.list(x)) {
    return(lapply(x, exact))
  }
  if (!is.numeric(x) || !all(is.finite(x))) {
    return(x)
  }
  is_array <- length(x) != 1 || !is.null(dim(x)) || inherits(x, "AsIs")
  shape <- if (is.null(dim(x))) length(x)[is_array] else dim(x)
  text <- sprintf("%.17g", if (is.array(x)) aperm(x) else x)
  for (size in rev(shape)) {
    text <- paste0("[", apply(matrix(text, size), 2, paste, collapse = ","), "]")
  }
  `class<-`(text, "json")
}

as_object <- function(items) {
  if (length(items)) items else structure(list(), names = character())
}

# JSON's arrays run row by row, and R's column by column.
from_nested <- function(nested) {
  if (is.null(nested)) {
    return(NULL)
  }
  numbers <- as.numeric(unlist(nested))
  shape <- integer()
  while (is.list(nested)) {
    shape <- c(shape, length(nested))
    nested <- nested[[1]]
  }
  if (length(shape) > 1) aperm(array(numbers, rev(shape))) else numbers
}

# Without the names and classes, such as `table`, that would change its JSON.
plain_numbers <- function(x, what) {
  if (is.data.frame(x)) x <- as.matrix(x)
  if (!is.numeric(x) || !all(is.finite(x))) {
    fail(sprintf("%s must be numbers, without NA, NaN or Inf.", what))
  }
  if (length(dim(x)) > 1) array(as.numeric(x), dim(x)) else as.numeric(x)
}

# The names along each dimension, or NULL if there are none.
labels_of <- function(x) {
  labels <- if (is.null(dim(x))) list(names(x)) else dimnames(x)
  if (length(unlist(labels))) labels
}

# One name for each number, row by row, such as "ka:V".
flat_names <- function(x) {
  labels <- labels_of(x)
  if (!is.null(labels) && all(lengths(labels)) && all(nzchar(unlist(labels)))) {
    do.call(paste, c(rev(expand.grid(rev(unname(labels)))), sep = ":"))
  }
}

with_labels <- function(x, labels) {
  if (is.null(x) || length(labels) != max(1, length(dim(x)))) {
    return(x)
  }
  if (is.null(dim(x))) `names<-`(x, labels[[1]]) else `dimnames<-`(x, labels)
}

# A named value is matched by its names, not by position.
in_order_of <- function(x, labels, what) {
  given <- labels_of(x)
  if (is.null(given) || length(given) != length(labels) || identical(given, labels)) {
    return(x)
  }
  places <- Map(function(own, wanted) {
    if (is.null(own) || is.null(wanted)) {
      return(TRUE)
    }
    if (anyDuplicated(own) || !setequal(own, wanted)) {
      fail(sprintf("%s has the names %s, but needs %s.", what, toString(own), toString(wanted)))
    }
    match(wanted, own)
  }, given, labels)
  do.call(`[`, c(list(x), unname(places), drop = FALSE))
}
