// Calls C, which spins, and then calls back into Go, which spins.
package main

// void c_outer(double seconds);
import "C"

import (
	"os"
	"strconv"
)

var sink uint64

//export calledBack
func calledBack() {
	for i := uint64(0); i < 500000; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func callC(seconds float64) {
	C.c_outer(C.double(seconds))
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	callC(seconds)
}
