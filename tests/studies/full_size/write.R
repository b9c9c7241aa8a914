# Write small simulated files in the classes and layouts of the dlpfc, gtex and asd downloads.
# Run from this folder: Rscript write.R. The stored files came from R 4.2.2, SummarizedExperiment 1.28.0,
# SingleCellExperiment 1.20.0, HDF5Array 1.26.0 and Matrix 1.5.3. The gene ids are real; all numbers are random.
suppressMessages({library(SingleCellExperiment); library(HDF5Array); library(Matrix)})
set.seed(1)
for (folder in c("dlpfc", "gtex", "asd", "supplied")) dir.create(folder, showWarnings = FALSE)

known <- read.delim("../../../data/genes/genes.tsv.gz", colClasses = "character")
known <- known[known$ensembl != "" & known$chromosome %in% 1:22 & !duplicated(known$ensembl) & !duplicated(known$symbol), ]
genes <- known[c(sample(which(known$biotype == "protein-coding"), 500), sample(which(known$biotype == "ncRNA"), 60)), ]
n <- nrow(genes)
types <- c("Astro", "EndoMural", "Excit", "Inhib", "Micro", "OPC", "Oligo")
share <- setNames(c(0.14, 0.08, 0.3, 0.16, 0.08, 0.08, 0.16), types)
rna <- setNames(c(3, 3, 10, 7, 2, 3, 3), types)
marks <- sample(rep(c(types, NA), c(rep(45, 7), n - 315)))
level <- rnorm(n)
profiles <- sapply(types, function(type) exp(level + rnorm(n, 0, 0.3) + ifelse(is.na(marks), 0, ifelse(marks == type, 1, -1.5))))
profiles <- prop.table(profiles, 2)

compositions <- function(count) prop.table(share * matrix(rlnorm(7 * count, 0, 0.35), 7, dimnames = list(types)), 2)
bulk <- function(cells, bias = 0, reads = 1e5) {
  means <- profiles %*% (cells * rna) * exp(bias + rnorm(n * ncol(cells), 0, 0.1))
  matrix(rpois(length(means), prop.table(means, 2) * reads), n)
}
nuclei <- function(type) {
  means <- prop.table(profiles[, type] * exp(rnorm(n, 0, 0.4)), 2) * rep(200 + 40 * rna[type], each = n)
  Matrix(as.numeric(rpois(length(means), means)), n, sparse = TRUE)
}
write_text <- function(table, path, ...) write.table(table, path, sep = "\t", quote = FALSE, row.names = FALSE, ...)
ranges <- function(names, ...) setNames(GRanges("chr1", IRanges(seq_len(n) * 1e4, width = 5e3), ...), names)

# dlpfc: a RangedSummarizedExperiment, an HDF5-backed SingleCellExperiment in a zip file, and one held in memory.
blocks <- paste0("Br", rep(1001:1005, each = 2), c("_ant", "_mid"))
cells <- `colnames<-`(compositions(10), blocks)
design <- expand.grid(library_prep = c("Bulk", "Cyto", "Nuc"), library_type = c("polyA", "RiboZeroGold"), Sample = blocks, stringsAsFactors = FALSE)
design$BrNum <- sub("_.*", "", design$Sample)
design$library_combo <- paste(design$library_type, design$library_prep, sep = "_")
design$SAMPLE_ID <- paste(design$library_type, design$Sample, design$library_prep, sep = "_")
design[c("mitoRate", "rRNA_rate", "totalAssignedGene")] <- list(runif(60, 0.02, 0.2), runif(60, 1e-5, 1e-4), runif(60, 0.4, 0.7))
bias <- outer(rnorm(n, 0, 0.7), design$library_type == "polyA") + outer(rnorm(n, 0, 0.3), design$library_prep == "Nuc")
counts <- bulk(cells[, design$Sample], bias)
rse_gene <- SummarizedExperiment(
  list(counts = counts, logcounts = round(log2(counts + 1), 1)),
  rowRanges = ranges(paste0(genes$ensembl, ".7"), Length = sample(500:9000, n), ensemblID = genes$ensembl, Symbol = genes$symbol),
  colData = DataFrame(design, row.names = design$SAMPLE_ID)
)
save(rse_gene, file = "dlpfc/rse_gene.Rdata", compress = "xz")

block <- rep(blocks, each = 130)
type <- unlist(lapply(blocks, function(name) sample(types, 130, TRUE, cells[, name])))
label <- factor(replace(type, seq(1, 1300, 13), "Ambiguous"))
sce <- SingleCellExperiment(
  list(counts = nuclei(type)),
  rowRanges = ranges(genes$symbol, gene_id = genes$ensembl, gene_name = genes$symbol),
  colData = DataFrame(Sample = block, BrNum = sub("_.*", "", block), cellType_broad_hc = label, cellType_hc = paste0(label, "_01"), row.names = paste0(1:1300, "_AAAC-1")),
  reducedDims = list(TSNE = matrix(0, 1300, 2))
)
invisible(saveHDF5SummarizedExperiment(sce, "dlpfc/sce_DLPFC_annotated", replace = TRUE))
local({
  home <- setwd("dlpfc")
  unlink("sce_DLPFC_annotated.zip")
  zip("sce_DLPFC_annotated.zip", "sce_DLPFC_annotated", "-qr")
  unlink("sce_DLPFC_annotated", recursive = TRUE)
  setwd(home)
})

tran <- c(Astro = "Astro", Mural = "EndoMural", Excit_A = "Excit", Excit_F = "Excit", Inhib_A = "Inhib", Inhib_B = "Inhib",
          Micro = "Micro", OPC = "OPC", Oligo = "Oligo", Macrophage = "Micro", Tcell = "Micro")
label <- rep(names(tran), each = 30)
sce.dlpfc.tran <- SingleCellExperiment(
  list(counts = `dimnames<-`(nuclei(tran[label]), list(genes$symbol, paste0("AAAC", seq_along(label), "-1")))),
  rowData = DataFrame(gene_id = genes$ensembl), colData = DataFrame(donor = rep(paste0("donor", 1:3), 110), cellType = factor(label))
)
save(sce.dlpfc.tran, file = "dlpfc/SCE_DLPFC-n3_tran-etal.rda", compress = "xz")

# gtex: counts of all tissues as GCT, and a table that also lists samples with no counts.
regions <- paste("Brain - Region", LETTERS[1:13])
attributes <- data.frame(SAMPID = sprintf("GTEX-D%d-%04d-SM-X", 1:3, 1:48), SMRIN = round(runif(48, 5, 9), 1), SMTS = rep(c("Brain", "Liver"), c(42, 6)),
                         SMTSD = c(rep(regions, each = 3), rep(regions[1], 3), rep("Liver", 6)), SMAFRZE = rep(c("RNASEQ", "EXCLUDE", "WGS", "RNASEQ"), c(39, 2, 1, 6)))
write_text(attributes, "gtex/sample_attributes.txt")
gct <- gzfile("gtex/gene_reads.gct.gz", "w")
writeLines(c("#1.2", paste(n, 47, sep = "\t")), gct)
counts <- `colnames<-`(bulk(compositions(47)), attributes$SAMPID[-42])
write_text(data.frame(Name = paste0(genes$ensembl, ".3"), Description = genes$symbol, counts, check.names = FALSE), gct)
close(gct)

# asd: several matrices and a data frame in one file, and nuclei as MatrixMarket in a zip file.
datMeta <- data.frame(BrainID = rep(sprintf("AN%02d", 1:16), each = 3), RegionID = c("ba9", "ba41-42-22", "vermis"), ASD.CTL = rep(c("ASD", "CTL"), each = 24),
                      Age = rep(sample(5:60, 16), each = 3), Sex = rep(c("M", "F"), each = 3), RIN = round(runif(48, 4, 9), 1),
                      BrainBank = rep(c("ATP", "NICHD"), each = 6), SeqBatch = sample(c("batch1", "batch2"), 48, TRUE))
datMeta$ASD.vs.CTL..CTX <- datMeta$RegionID != "vermis" & datMeta$BrainID != "AN01"
datMeta$Network.analysis..CTX <- datMeta$RegionID != "vermis" & seq_len(48) != 46
rownames(datMeta) <- paste(datMeta$BrainID, datMeta$RegionID, sep = "_")
datExpr.HTSC.unionexon <- `dimnames<-`(bulk(compositions(48)), list(genes$ensembl, rownames(datMeta)))
datExpr.HTSC.wholegene <- datExpr.HTSC.unionexon * 2L
save(datMeta, datExpr.HTSC.unionexon, datExpr.HTSC.wholegene, file = "asd/ASD_RNAseq_ExpressionData.Rdata", compress = "xz")

clusters <- c("AST-FB" = "Astro", Endothelial = "EndoMural", "L2/3" = "Excit", "L5/6-CC" = "Excit", "IN-PV" = "Inhib",
              Microglia = "Micro", OPC = "OPC", Oligodendrocytes = "Oligo", "Neu-mat" = "Excit")
meta <- expand.grid(cluster = names(clusters), individual = 5001:5003, region = c("PFC", "PFC", "PFC", "PFC", "ACC"), stringsAsFactors = FALSE)
meta <- data.frame(cell = paste0("AAAC", seq_len(nrow(meta)), "-1"), meta, diagnosis = ifelse(meta$individual == 5003, "ASD", "Control"))
write_text(meta, "asd/meta.tsv")
local({
  home <- setwd("asd")
  writeMM(nuclei(clusters[meta$cluster]), "matrix.mtx")
  write_text(genes[c("ensembl", "symbol")], "genes.tsv", col.names = FALSE)
  writeLines(meta$cell, "barcodes.tsv")
  unlink("rawMatrix.zip")
  zip("rawMatrix.zip", c("matrix.mtx", "genes.tsv", "barcodes.tsv"), "-qm")
  setwd(home)
})

# What a user supplies: nuclei in the layout of Mathys et al., and stand-ins for the public imaging counts and gene sets.
mathys <- c(Ast = "Astro", End = "EndoMural", Per = "EndoMural", Ex = "Excit", In = "Inhib", Mic = "Micro", Opc = "OPC", Oli = "Oligo")
meta <- expand.grid(broad.cell.type = names(mathys), projid = rep(c(10100101, 20200202, 30300303), 4), stringsAsFactors = FALSE)
write_text(data.frame(TAG = paste0("AAAC.", seq_len(nrow(meta))), meta), "supplied/filtered_column_metadata.txt")
writeLines(genes$symbol, "supplied/filtered_gene_row_names.txt")
invisible(writeMM(nuclei(mathys[meta$broad.cell.type]), "supplied/filtered_count_matrix.mtx"))
system("gzip -nf supplied/filtered_count_matrix.mtx")

stained <- rowsum(cells, c("Astro", "Endo", "Excit", "Inhib", "Micro", "OligoOPC", "OligoOPC"))
imaging <- setNames(as.data.frame.table(round(0.7 * stained * rlnorm(60, 0, 0.2), 4)), c("cell_type", "block", "proportion"))
write_text(imaging, "supplied/imaging.tsv")
writeLines(sapply(types, function(type) paste(c(type, "simulated", genes$symbol[marks %in% type]), collapse = "\t")), "supplied/sets.gmt")
