# A tuned random walk and a SAEM fit in plain R, with the packages curl and jsonlite.
# Run as: Rscript examples/lease_and_saem.R [name of the run]

url <- Sys.getenv("GAINKEEPER_URL", "http://127.0.0.1:8000")
token <- Sys.getenv("GAINKEEPER_TOKEN")
name <- c(commandArgs(trailingOnly = TRUE), format(Sys.time(), "r-%Y%m%d-%H%M%OS3"))[1]

send <- function(method, path, body = NULL) {
  handle <- curl::new_handle(customrequest = method)
  headers <- list("Content-Type" = "application/json")
  if (nzchar(token)) headers$Authorization <- paste("Bearer", token)
  curl::handle_setheaders(handle, .list = headers)
  if (!is.null(body)) {
    # By default jsonlite rounds to 4 decimals and writes 1 as [1]. With auto_unbox, wrap a vector
    # in I() if it must stay an array at length 1.
    json <- jsonlite::toJSON(body, digits = I(17), auto_unbox = TRUE)
    curl::handle_setopt(handle, postfields = json)
  }
  response <- curl::curl_fetch_memory(paste0(url, "/v1/runs/", curl::curl_escape(name), path), handle)
  answer <- jsonlite::parse_json(rawToChar(response$content), simplifyVector = TRUE)
  if (response$status_code >= 400) stop(answer$detail, call. = FALSE)
  answer
}

exploring <- list(steps = 100, gain = list(kind = "constant", value = 1))
smoothing <- list(gain = list(kind = "power", exponent = 0.8))
invisible(send("PUT", "", list(
  operators = list(list(id = "walk", type = "random_walk", dimension = 1, value = 1)),
  statistics = list(list(id = "moments", gain = list(kind = "piecewise", phases = list(exploring, smoothing))))
)))
chain <- send("PUT", "/chains/r")
sequence <- 0

# The writer and the sequence make it safe to send a report again after a lost answer.
report <- function(...) {
  sequence <<- sequence + 1
  send("POST", "/reports", list(writer = chain$writer, sequence = sequence, ...))
}

set.seed(1)

# The lease loop, on a normal target that is 100,000 times narrower than the first step.
width <- 1e-5
log_density <- function(x) dnorm(x, sd = width, log = TRUE)
x <- 0
walk <- chain$operators$walk
while (walk$proposals < 20000) {
  accepted <- 0
  acceptance <- numeric(walk$report_after)
  for (i in seq_along(acceptance)) {
    proposal <- rnorm(1, x, walk$value)
    acceptance[i] <- exp(min(log_density(proposal) - log_density(x), 0))
    if (runif(1) < acceptance[i]) {
      x <- proposal
      accepted <- accepted + 1
    }
  }
  walk <- report(operators = list(walk = list(
    proposals = length(acceptance), accepted = accepted, mean_acceptance = mean(acceptance)
  )))$operators$walk
}
cat(sprintf("step: %.3f widths, after %d reports\n", walk$value / width, sequence))

# SAEM for y = b + noise, where b is normal with unknown mean and variance, and the noise is known.
noise <- 1e-6
y <- rnorm(500, mean = 3e-3, sd = sqrt(4e-6 + noise))
fit <- c(mean = 0, variance = 1)
for (iteration in 1:300) {
  precision <- 1 / fit[["variance"]] + 1 / noise
  b <- rnorm(length(y), (fit[["mean"]] / fit[["variance"]] + y / noise) / precision, precision^-0.5)
  moments <- report(statistics = list(moments = list(
    iteration = iteration, observations = list(I(c(mean(b), mean(b^2))))
  )))$statistics$moments$value
  fit <- c(mean = moments[1], variance = moments[2] - moments[1]^2)
}
cat(sprintf("SAEM:  mean %.4g, variance %.4g\n", fit[["mean"]], fit[["variance"]]))
cat(sprintf("exact: mean %.4g, variance %.4g\n", mean(y), mean((y - mean(y))^2) - noise))
