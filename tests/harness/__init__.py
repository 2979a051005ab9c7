"""What the end-to-end tests, the benchmarks and the demo share.

build.py compiles programs, process.py starts and watches them, product.py runs heapwright,
workloads.py keeps the distribution's programs busy, and case.py ties these into unittest.
"""
