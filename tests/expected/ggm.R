# Writes ggm.json: the MLE of a graph with a chordless cycle, on the swiss data of R's datasets package.
n <- nrow(swiss)
edges <- rbind(c(1, 2), c(2, 3), c(3, 4), c(1, 4), c(4, 5), c(1, 5), c(1, 6))
graph <- matrix(0, 6, 6, dimnames = list(names(swiss), names(swiss)))
graph[edges] <- 1
fit <- ggm::fitConGraph(graph + t(graph), cov(swiss) * (n - 1) / n, n, tol = 1e-12)
result <- list(edges = edges - 1, covariance = unname(fit$Shat), deviance = fit$dev, df = fit$df)
jsonlite::write_json(result, "ggm.json", auto_unbox = TRUE, digits = NA)
