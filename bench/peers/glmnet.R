PACKAGE <- "glmnet"

# The default path. Further inputs go to glmnet as they are.
path <- function(X, y, family, ...) {
  list(
    fit = function() glmnet(X, y, family = family, ...),
    report = function(fit) list(models = length(fit$lambda), largest = max(fit$df))
  )
}
