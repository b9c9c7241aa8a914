# Time one R peer: Rscript peers.R TASK FOLDER prints its seconds. Reading the input is not timed.
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
folder <- arguments[2]
set.seed(1)

if (startsWith(task, "scran")) {
  read <- function(name) as.vector(rhdf5::h5read(file.path(folder, "reference.h5ad"), name))
  starts <- read("X/indptr")
  rows <- read("X/indices")
  counts <- new(methods::getClass("dgCMatrix", where = loadNamespace("Matrix")),
    i = rows, p = starts, x = read("X/data"), Dim = c(max(rows) + 1L, length(starts) - 1L))
  types <- factor(read("obs/cell_type/codes"))
  loadNamespace("scran")
} else {
  counts <- as.matrix(read.delim(file.path(folder, "bulk.tsv.gz"), row.names = 1))[, 1:38]
  samples <- data.frame(group = rep(0:1, 19), donor = factor(0:37 %/% 4), a = runif(38), b = runif(38), c = runif(38))
  design <- model.matrix(~ group + a + b + c, samples)
  lapply(c("edgeR", "lme4"), loadNamespace)
}

seconds <- system.time(switch(task,
  "scran-markers" = scran::findMarkers(counts, types, direction = "up"),
  "scran-hvg" = scran::modelGeneVar(scuttle::normalizeCounts(counts)),
  "limma-voom" = limma::eBayes(limma::lmFit(limma::voom(edgeR::calcNormFactors(edgeR::DGEList(counts)), design))),
  "lme4-1000-genes" = for (gene in 1:1000) {
    suppressMessages(lme4::lmer(log2(counts[gene, ] + 0.5) ~ group + a + b + c + (1 | donor), samples))
  }
))
cat(seconds[["elapsed"]], "\n")
