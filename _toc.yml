format: jb-book
root: book/index
parts:
  - caption: Your data
    chapters:
      - file: book/quick_start
      - file: book/app
      - file: book/your_data
      - file: book/references
      - file: book/groups
      - file: book/calibration
      - file: notebooks/deconvolve
      - file: notebooks/reference
  - caption: DLPFC benchmark
    chapters:
      - file: notebooks/bulk_quality
      - file: notebooks/dqgs
      - file: notebooks/imaging
      - file: notebooks/markers
      - file: notebooks/six_methods
      - file: notebooks/gene_sets
      - file: notebooks/cell_size
      - file: notebooks/simulations
      - file: notebooks/cross_dataset
      - file: notebooks/gtex
  - caption: Brain evaluation
    chapters:
      - file: notebooks/mixtures
      - file: notebooks/signatures
      - file: notebooks/reference_free
      - file: notebooks/composition_de
  - caption: Beyond the papers
    chapters:
      - file: notebooks/ballast
      - file: notebooks/leaderboard
  - caption: Manual
    chapters:
      - file: book/outputs
      - file: book/covariates
      - file: book/studies
      - file: book/methods
        sections:
          - glob: book/methods/*
      - file: book/commands
      - file: book/api
      - file: book/performance
      - file: book/chapters
      - file: book/extending
      - file: book/coverage
      - file: book/glossary
      - file: book/bibliography
