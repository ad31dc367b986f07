\name{gk_open}
\alias{gk_open}
\alias{gk_checkpoint}
\alias{gk_close}
\alias{gk_saem_gain}
\title{Open, Save and Close a Run}
\description{
  \code{gk_open} creates or resumes a run, and opens a chain on it. Warnings about the
  configuration become R warnings. \code{gk_checkpoint} gives a value to save in one file with the
  sampler's own state. \code{gk_close} reports what is pending, and closes the chain.
  \code{gk_saem_gain} makes the usual gain schedule of SAEM.
}
\usage{
gk_open(name, config, mode = c("create", "resume", "either"), chain = "0",
        checkpoint = NULL, rewind = c("own", "all"),
        on_change = c("refuse", "switch"), start_from = NULL,
        service = gk_service())
gk_checkpoint(run)
gk_close(run)
gk_saem_gain(exploration, burn_in = 0, exponent = 1)
}
\arguments{
  \item{name}{the run's name.}
  \item{config}{the service's configuration as nested lists. In a named list of operators or
    estimates, the names are the ids. The names of a statistic's \code{start} become its
    \code{names}. Wrap a vector in \code{I()} to keep it an array at length 1.}
  \item{mode}{whether the run must be new, must exist, or may be either.}
  \item{chain}{this process's name among those that share the run.}
  \item{checkpoint}{from \code{gk_checkpoint}. The run goes back to it, whatever the \code{mode}.}
  \item{rewind}{if other chains have reported since the checkpoint, \code{"own"} rejoins them and
    \code{"all"} discards their work.}
  \item{on_change}{what to do if the configuration changes a setting of the stored run.}
  \item{start_from}{the name of a pilot run, whose tuned values become the starts.}
  \item{service}{from \code{\link{gk_service}}.}
  \item{run}{from \code{gk_open}.}
  \item{exploration, burn_in}{the iterations with a gain of 1, and with a gain of 0 before them.}
  \item{exponent}{after \var{k} iterations of smoothing the gain is \code{k^-exponent}.}
}
\value{
  \code{gk_open} gives a run, which changes in place and belongs to the process that opened it. No
  function of this package uses R's random number generator.
}
\seealso{\code{\link{gk_record}}}
\examples{
gain <- gk_saem_gain(exploration = 295, burn_in = 5)
\dontrun{
run <- gk_open("fit", list(statistics = list(mean = list(gain = gain))))
saveRDS(list(seed = .Random.seed, checkpoint = gk_checkpoint(run)), "fit.rds")
gk_close(run)
}
}
