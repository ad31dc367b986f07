\name{gk_record}
\alias{gk_value}
\alias{gk_record}
\alias{gk_report}
\alias{gk_freeze}
\alias{gk_restart}
\alias{gk_diagnostics}
\title{Sample with an Open Run}
\description{
  Propose with \code{gk_value}, and give each result to \code{gk_record}. It counts, and reports
  only when the operator's lease ends. \code{gk_report} reports now, with data for the estimates.
  \code{gk_freeze} ends adaptation, \code{gk_restart} restarts dual averaging, and
  \code{gk_diagnostics} gives a warning for each sign of trouble in the run's history.
}
\usage{
gk_value(run, id, section = NULL, averaged = FALSE)
gk_record(run, id, log_alpha, accepted)
gk_report(run, statistics = list(), regressions = list(), covariances = list())
gk_freeze(run, operators = NULL, covariances = NULL)
gk_restart(run, operators)
gk_diagnostics(run)
}
\arguments{
  \item{run}{from \code{\link{gk_open}}.}
  \item{id}{of an operator or, for \code{gk_value}, of any part.}
  \item{section}{such as \code{"statistics"}, if parts of two kinds have that id.}
  \item{averaged}{whether to give the average of a statistic or of dual averaging.}
  \item{log_alpha, accepted}{the log acceptance ratio and the result of each proposal made with the
    present value. \code{NA} and \code{NaN} count as rejections, with one warning.}
  \item{statistics}{by id, one observation: a number, a vector, a matrix or an array. Names are
    matched, so their order does not matter.}
  \item{regressions}{by id, \code{list(x = , y = )} with a row of \code{x} for each \code{y}.}
  \item{covariances}{for \code{gk_report}, by id, one draw or a matrix with a row for each. For
    \code{gk_freeze}, ids.}
  \item{operators}{for \code{gk_freeze}, ids; with none of either kind, all parts freeze. For
    \code{gk_restart}, a named vector of values, with \code{NA} for the averaged value.}
}
\details{
  After an interrupt or an error of class \code{gainkeeper_unavailable}, repeat the same call of
  \code{gk_report}: it counts once. Do not repeat \code{gk_record}, which has already counted.
}
\value{
  \code{gk_value} gives an operator's step size, a statistic's value with its names and shape
  (\code{NULL} during burn-in), a regression's coefficients or a covariance's factor.
  \code{gk_diagnostics} gives a data frame of findings, invisibly. The others give the run.
}
\examples{
\dontrun{
run <- gk_open("walk", list(operators = list(w = list(type = "random_walk", dimension = 1))))
x <- 0
for (i in 1:10000) {
  y <- rnorm(1, x, gk_value(run, "w"))
  log_alpha <- (x^2 - y^2) / 2
  accepted <- log(runif(1)) < log_alpha
  if (accepted) x <- y
  gk_record(run, "w", log_alpha, accepted)
}
gk_close(run)
}
}
