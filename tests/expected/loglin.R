# Writes loglin.json, beside this file: R's fits of all k-way interactions to tables of its datasets package.
fits <- function(tab, start = 1 + 0 * tab) {
  models <- lapply(seq_along(dim(tab)), function(k) {
    margins <- combn(length(dim(tab)), k, simplify = FALSE)
    fit <- loglin(tab, margins, start = start, eps = 1e-10, iter = 1e5, fit = TRUE, print = FALSE)
    list(order = k, G2 = fit$lrt, df = fit$df, X2 = sum(((tab - fit$fit)^2 / fit$fit)[fit$fit > 0]))
  })
  list(factors = dimnames(tab), counts = as.vector(aperm(tab)), models = models)
}
possible <- 1 + 0 * Titanic
possible["Crew", , "Child", ] <- 0
tables <- list(
  HairEyeColor = fits(HairEyeColor), UCBAdmissions = fits(UCBAdmissions), Titanic = fits(Titanic),
  TitanicWithoutCrewChildren = fits(Titanic, possible)
)
jsonlite::write_json(tables, "loglin.json", auto_unbox = TRUE, digits = NA)
