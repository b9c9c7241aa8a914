# From the root of the checkout: conda env create --file environment.yml
name: deconbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - make
  - pip:
      - --requirement requirements.lock
      - --editable .
