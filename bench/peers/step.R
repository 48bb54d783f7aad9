PACKAGE <- "stats"

# Stepwise search by BIC among Poisson models, from all interactions of `order` factors.
log_linear <- function(counts, order) {
  cells <- as.data.frame(as.table(counts))
  model <- as.formula(sprintf("Freq ~ .^%d", order))
  penalty <- log(sum(counts))
  list(
    fit = function() suppressWarnings(step(glm(model, poisson, cells), k = penalty, trace = 0)),
    report = function(fit) list(bic = deviance(fit) + penalty * fit$rank)
  )
}
