\name{gk_check}
\alias{gk_check}
\title{Check a Finished SAEM Fit}
\description{
  Looks for an exploration that ended too early, a drift, swings and a variance that collapsed.
  Each finding becomes a warning, whose remedy names the setting of the program that made the fit.
  A result without findings does not prove convergence.
}
\usage{
gk_check(trace, exploration = NULL, service = gk_service(retry_for = 0))
}
\arguments{
  \item{trace}{a data frame or a matrix with a column for each parameter and a row for each
    iteration; a fit by saemix or nlmixr2; or the path of Monolix's \file{CvParam.txt} or of
    NONMEM's \file{.ext} file.}
  \item{exploration}{the iterations before smoothing, if \code{trace} does not give them.}
  \item{service}{from \code{\link{gk_service}}.}
}
\value{
  A data frame with each \code{parameter}'s final \code{value}, its remaining Monte Carlo
  \code{noise}, whether it is \code{fixed}, and the codes of its \code{signs} of trouble. The
  attribute \code{findings} has the findings.
}
\examples{
\dontrun{
gk_check(read.csv("trace.csv"), exploration = 300)
gk_check("run1.ext")
}
}
