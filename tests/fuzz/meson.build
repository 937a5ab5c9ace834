# Each target defines LLVMFuzzerTestOneInput in fuzz_NAME.c, and has its seeds in corpus/NAME.
foreach name : [
]
endforeach
