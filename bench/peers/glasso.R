PACKAGE <- "glasso"

# glassopath over 100 penalties, of which EBIC (gamma 0.5) picks one. The diagonal is not penalised.
graph <- function(X) {
  fit <- function() {
    S <- crossprod(X) / nrow(X)
    top <- max(abs(S[upper.tri(S)]))
    penalties <- top * 0.01^seq(1, 0, length.out = 100)
    path <- glassopath(S, penalties, penalize.diagonal = FALSE, trace = 0)
    ebic <- apply(path$wi, 3, function(K) {
      edges <- sum(K[upper.tri(K)] != 0)
      nrow(X) * (sum(S * K) - determinant(K)$modulus) + edges * (log(nrow(X)) + 2 * log(ncol(X)))
    })
    path$wi[, , which.min(ebic)]
  }
  list(fit = fit, report = function(K) list(precision = (K + t(K)) / 2))
}
