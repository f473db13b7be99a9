# The conda package, for rattler-build. scripts/release names the version and the wheel that it holds.
package:
  name: rankscope
  version: ${{ env.get("VERSION") }}

source:
  path: ${{ env.get("WHEEL") }}

build:
  script: python -m pip install --no-deps --no-index ./*.whl
  python:
    version_independent: true
  dynamic_linking:
    # It needs only the system's C library, and the tracer inside it must use the program's.
    binary_relocation: false

requirements:
  host: [python, pip]
  run: [python >=3.9, pyarrow, __glibc >=2.28]
  ignore_run_exports:
    from_package: [python]

tests:
  - script: [rankscope --version, python -c "import rankscope"]

about:
  summary: Tells why an MPI program is slow or hangs, and what a change would gain
  license: MIT OR Apache-2.0
