PACKAGE <- "AlgDesign"

# The approximate D-optimal design, at the default settings. Each row of G is sqrt(intensity) f(x).
approximate <- function(G) {
  candidates <- as.data.frame(G)
  list(
    fit = function() {
      set.seed(1)
      optFederov(~ . - 1, candidates, approximate = TRUE)
    },
    report = function(fit) list(rows = fit$rows - 1, weights = fit$design[[1]])
  )
}
