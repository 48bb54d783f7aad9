PACKAGE <- "huge"

# The graphical lasso over huge's default 10 penalties, of which EBIC picks one.
graph <- function(X) {
  list(
    fit = function() huge.select(huge(X, method = "glasso", verbose = FALSE), "ebic", verbose = FALSE),
    report = function(fit) list(precision = as.matrix(fit$opt.icov + t(fit$opt.icov)) / 2)
  )
}
