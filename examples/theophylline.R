# Fit a one-compartment model to R's theophylline data by SAEM.
#
# The sampler and the M-step are here. The running statistics and the tuning of the proposals live
# in Gainkeeper. Kill the fit at any moment and run it again: it resumes from its last save, and
# ends with identical results.
#
#     Rscript examples/theophylline.R [name of the run]

library(gainkeeper)

name <- c(commandArgs(trailingOnly = TRUE), "theophylline-r")[1]
save_file <- paste0(name, ".rds")
parameters <- c("ka", "V", "CL")
burn_in <- 5
annealing <- 150
iterations <- 400
chains <- 5

data <- subset(datasets::Theoph, Time > 0)
per_subject <- function(x) do.call(rbind, rep(split(x, data$Subject), chains))
time <- per_subject(data$Time)
dose <- per_subject(data$Dose * data$Wt)
concentration <- per_subject(data$conc)
subjects <- nrow(time)

statistic <- list(gain = gk_saem_gain(300 - burn_in, burn_in), planned_iterations = iterations)
walk <- list(type = "random_walk", value = 0.5, target_acceptance = 0.4)
config <- list(
  operators = list(ka = walk, V = walk, CL = walk),
  statistics = list(
    mean = c(statistic, list(names = parameters)),
    mean_square = c(statistic, list(names = parameters)),
    noise = statistic
  )
)

# `logs` has a column for each subject, with the logarithms of ka, V and CL.
squared_errors <- function(logs) {
  ka <- exp(logs["ka", ])
  k <- exp(logs["CL", ] - logs["V", ])
  predicted <- dose * ka / (exp(logs["V", ]) * (ka - k)) * (exp(-k * time) - exp(-ka * time))
  rowSums((concentration - predicted)^2)
}

# Gives the new logs. `id` names the operator to tune, if any.
metropolis <- function(fit, proposal, log_prior_ratio, id = NULL) {
  improvement <- squared_errors(fit$logs) - squared_errors(proposal)
  log_alpha <- improvement / (2 * fit$noise) + log_prior_ratio
  accepted <- log(runif(subjects)) < log_alpha
  if (!is.null(id)) gk_record(run, id, log_alpha, accepted)
  fit$logs[, which(accepted)] <- proposal[, which(accepted)]
  fit$logs
}

simulate <- function(fit) {
  for (sweep in 1:2) {
    # A draw from the population needs no tuning, and its prior cancels.
    proposal <- fit$logs
    proposal[] <- rnorm(length(proposal), fit$mean, sqrt(fit$variance))
    fit$logs <- metropolis(fit, proposal, 0)
    for (id in parameters) {
      proposal <- fit$logs
      proposal[id, ] <- rnorm(subjects, proposal[id, ], gk_value(run, id))
      prior <- function(logs) dnorm(logs[id, ], fit$mean[id], sqrt(fit$variance[id]), log = TRUE)
      fit$logs <- metropolis(fit, proposal, prior(proposal) - prior(fit$logs), id)
    }
  }
  fit
}

# At first the variances may fall only slowly, so that the chains roam.
maximise <- function(fit) {
  floor <- if (fit$iteration <= annealing) 0.97 else 1e-6
  fit$mean <- gk_value(run, "mean")
  fit$variance <- pmax(gk_value(run, "mean_square") - fit$mean^2, floor * fit$variance)
  fit$noise <- max(gk_value(run, "noise"), floor * fit$noise)
  fit
}

# One file holds the sampler's state and the service's, so that the two always agree.
save_fit <- function(fit) {
  draft <- paste0(save_file, ".new")
  saveRDS(list(fit = fit, seed = .Random.seed, checkpoint = gk_checkpoint(run)), draft)
  invisible(file.rename(draft, save_file))
}

if (file.exists(save_file)) {
  saved <- readRDS(save_file)
  fit <- saved$fit
  .Random.seed <- saved$seed
  message("Resuming after iteration ", fit$iteration, ".")
  run <- gk_open(name, config, checkpoint = saved$checkpoint)
} else {
  set.seed(1)
  start <- log(c(ka = 1, V = 20, CL = 0.5))
  logs <- matrix(start, 3, subjects, dimnames = list(parameters))
  variance <- c(ka = 1, V = 1, CL = 1)
  fit <- list(iteration = 0, logs = logs, mean = start, variance = variance, noise = 1)
  run <- gk_open(name, config)
  save_fit(fit)
}

while (fit$iteration < iterations) {
  fit <- simulate(fit)
  gk_report(run, statistics = list(
    mean = rowMeans(fit$logs),
    mean_square = rowMeans(fit$logs^2),
    noise = sum(squared_errors(fit$logs)) / length(time)
  ))
  fit$iteration <- fit$iteration + 1
  if (fit$iteration > burn_in) fit <- maximise(fit)
  if (fit$iteration %% 20 == 0) save_fit(fit)
}
gk_close(run)
gk_diagnostics(run)

estimates <- c(exp(fit$mean), omega2 = fit$variance, sigma = sqrt(fit$noise))
cat(sprintf("%-10s %.17g\n", names(estimates), estimates), sep = "")
