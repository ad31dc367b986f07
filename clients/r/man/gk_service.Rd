\name{gk_service}
\alias{gk_service}
\alias{gk_request}
\title{Reach a Gainkeeper Service}
\description{
  \code{gk_service} says where the service is. \code{gk_request} calls any of its JSON routes, and
  retries only a \code{GET}.
}
\usage{
gk_service(url = Sys.getenv("GAINKEEPER_URL"),
           token = Sys.getenv("GAINKEEPER_TOKEN"), timeout = 60, retry_for = 300)
gk_request(method, path, body = NULL, query = list(), service = gk_service())
}
\arguments{
  \item{url}{if it is empty, port 8000 of this machine.}
  \item{token}{empty if the service needs none.}
  \item{timeout}{the seconds to wait for one response.}
  \item{retry_for}{the seconds for which to retry during an outage.}
  \item{method}{such as \code{"GET"}.}
  \item{path}{such as \code{"/v1/runs/fit/history"}.}
  \item{body, query}{named lists.}
  \item{service}{from \code{gk_service}.}
}
\section{Conditions}{
  Every error has the class \code{gainkeeper_error}. One of class \code{gainkeeper_refused} changed
  nothing, and has a \code{status}, a \code{code} and \code{findings}. After one of class
  \code{gainkeeper_unavailable}, the request may have been applied. A finding's warning has the
  class \code{gainkeeper_warning}, a \code{code} and a \code{path}.
}
\value{
  \code{gk_request} gives the response as nested lists, invisibly.
}
\examples{
gk_service("http://127.0.0.1:8000", retry_for = 10)
}
