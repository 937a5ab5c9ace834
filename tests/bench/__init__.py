"""The benchmarks behind `hostprof.sh bench`."""
