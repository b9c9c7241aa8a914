# Save the parts that inputs.py left in this folder in the layout of a normalised Seurat 4 object, without Seurat.
part <- function(name) readBin(paste0(name, ".part"), "integer", file.size(paste0(name, ".part")) / 4)
cells <- read.csv("cells.part", row.names = 1, stringsAsFactors = TRUE)
genes <- readLines("genes.part")
library(Matrix)
counts <- new("dgCMatrix", i = part("indices"), p = part("indptr"), x = as.numeric(part("data")),
  Dim = c(length(genes), nrow(cells)), Dimnames = list(genes, rownames(cells)))
normalised <- counts
normalised@x <- log1p(counts@x * rep(1e4 / unname(colSums(counts)), diff(counts@p)))

setClass("Assay", representation(counts = "ANY", data = "ANY"))
setClass("Seurat", representation(assays = "list", meta.data = "data.frame"))
atlas <- new("Seurat", assays = list(RNA = new("Assay", counts = counts, data = normalised)), meta.data = cells)
file <- gzfile("reference.rds", "wb", compression = 2)
saveRDS(atlas, file)
close(file)
