# conda env create -f environment.yml && conda activate gpc-nb && gpc-nb build
name: gpc-nb
channels: [conda-forge, nodefaults]
dependencies:
  - python >=3.14
  - pip
  # conda-forge supplies PyTorch's CPU build and the libraries that share its BLAS and OpenMP runtimes.
  - pytorch-cpu >=2.10
  - numpy >=2.5
  - pandas >=3
  - scikit-learn >=1.9
  - scipy >=1.18
  # pip installs the rest from pyproject.toml.
  - pip:
      - --editable .[lab]
